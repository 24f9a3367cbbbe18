#pragma once

#include "engine/compare/source.h"

#include <set>

namespace layerscope {

/// The trace's values for the model's inputs and measured tensors; no value where it has none. Tensors that
/// are computed from constants alone are left out, as a runtime may fold them and never write them.
/// Throws if it has no layer's output, or codes whose scale is not known.
Tensors deviceValues(const ComparisonPlan& plan, const Trace& trace);

/// What the trace itself has for a layer's output, outside any loop.
Tensor recordedValue(const ComparisonPlan& plan, const Trace& trace, const LayerOutput& output);

/// The device's value in the type and shape that the engine's has. Throws if their sizes differ.
Tensor inPlaceOf(const Tensor& device, const Tensor& host, const Edits& edits, int tensor);

/// Runs each layer on the device's values of the main graph. Where they are missing, the engine's own result is passed
/// on. A longer buffer is read in the layout that fits the engine's values. Throws for any other difference in size.
Recording replayValues(const ComparisonPlan& plan, PassRunner& runner, const Sample& sample, Tensors device);
/// The same with all that the trace has, in each run of each subgraph too.
Recording replayTrace(const ComparisonPlan& plan, PassRunner& runner, const Sample& sample, const Trace& trace);

/// The plan's unknown inputs, and what is computed from them with none of the device's tensors in between.
std::set<int> fedByUnknownInputs(const ComparisonPlan& plan, const Tensors& device);

/// The elements whose bits differ; all of them, if the types or sizes do.
std::int64_t differingElements(const Tensor& a, const Tensor& b);

} // namespace layerscope
