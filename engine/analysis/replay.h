#pragma once

#include "engine/analysis/study.h"

namespace layerscope {

/// The trace's values for the model's inputs and measured tensors; no value where it has none.
/// Throws if one does not have the size that the model gives it.
Tensors deviceValues(const Study& study, const Trace& trace);

/// What each layer computes from the device's values, by measured tensor. Where the device's are missing, the
/// engine's own result is passed on.
Tensors replay(OverlayRunner& runner, const Layers& layers, const Sample& sample, const Tensors& device);

/// The elements whose bits differ; all of them, if the types or sizes do.
std::int64_t differingElements(const Tensor& a, const Tensor& b);

} // namespace layerscope
