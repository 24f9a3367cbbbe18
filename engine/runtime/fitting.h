#pragma once

#include "model/graph/model.h"
#include "model/tensor/convert.h"

#include <algorithm>

namespace layerscope {

/// Whether the ranks are the same, and the sizes too wherever `declared` is not open.
inline bool shapeFits(const Shape& shape, const Shape& declared)
{
    return std::ranges::equal(shape, declared, [](auto size, auto wanted) { return wanted < 0 || size == wanted; });
}

} // namespace layerscope
