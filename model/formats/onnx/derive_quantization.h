#pragma once

#include "model/graph/model.h"

namespace layerscope::onnx {

/// ONNX keeps scales and zero points as inputs of nodes. Where they are constants, this copies them, and the type that
/// they imply, to the tensors that hold the codes. It works on graphs that are not yet connected.
void deriveQuantization(Model& model);

/// Gives the node the tensor's scale and zero point as its inputs from `position` on. Those that differ are new
/// constants, as the old ones may be shared.
void giveScales(Graph& graph, Node& node, std::size_t position, int tensor);
/// The same for every node that takes them, after the tensor's quantization has been changed.
void storeQuantization(Graph& graph, int tensor);

} // namespace layerscope::onnx
