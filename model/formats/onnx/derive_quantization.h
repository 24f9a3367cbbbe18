#pragma once

#include "model/graph/model.h"

namespace layerscope::onnx {

/// ONNX keeps scales and zero points as inputs of nodes. Where they are constants, this copies them, and the type that
/// they imply, to the tensors that hold the codes. It works on graphs that are not yet connected.
void deriveQuantization(Model& model);

/// The inverse, for a tensor whose quantization has been changed: each node that gives its codes a scale and a zero
/// point gets new constants for them, as the old ones may be shared.
void storeQuantization(Graph& graph, int tensor);

} // namespace layerscope::onnx
