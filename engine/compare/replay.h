#pragma once

#include "engine/compare/plan.h"

#include <set>

namespace layerscope {

/// The trace's values for the model's inputs and measured tensors; no value where it has none. Tensors that
/// are computed from constants alone are left out, as a runtime may fold them and never write them.
/// Throws if it has no layer's output, or codes whose scale is not known.
Tensors deviceValues(const ComparisonPlan& plan, const Trace& trace);

/// What each layer computes from the device's values, by measured tensor. Where the device's are missing, the
/// engine's own result is passed on. Throws if one of the device's has another size than the engine's.
Tensors replay(PassRunner& runner, const Layers& layers, const Sample& sample, const Tensors& device);

/// Codes whose scale is worked out while running come without one, and get the one that they have in the replay.
Tensors withScalesOf(Tensors device, const Tensors& replayed);

/// The plan's unknown inputs, and what is computed from them with none of the device's tensors in between.
std::set<int> fedByUnknownInputs(const ComparisonPlan& plan, const Tensors& device);

/// The elements whose bits differ; all of them, if the types or sizes do.
std::int64_t differingElements(const Tensor& a, const Tensor& b);

} // namespace layerscope
