#pragma once

#include "engine/runtime/storage.h"

namespace layerscope {

/// The model with the scales that an ONNX file leaves unsaid: those of codes that are only moved, and of a
/// dynamic layer's weights.
ModelPtr withInheritedScales(const Model& model);

/// The model in float32, with the same node and tensor indices: weights are dequantized, nodes that quantize or
/// dequantize pass their input on, and integer operators become their float forms.
ModelPtr floatShadow(const Model& model);

/// Quantizers delete a Relu or Relu6 and let saturation do its work. For each tensor of the graph, the limits of
/// such an activation if its range suggests one, and otherwise everything.
std::vector<Interval> impliedActivations(const Graph& graph);

/// Whether any value of the model is held in less than float32.
bool hasReducedPrecision(const Model& model);

} // namespace layerscope
