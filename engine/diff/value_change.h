#pragma once

#include "engine/diff/model_diff.h"

namespace layerscope::diff {

/// For tensors of as many elements, in their stored order. It needs little memory beside theirs.
ValueChange changeBetween(const Tensor& before, const Tensor& after);

} // namespace layerscope::diff
