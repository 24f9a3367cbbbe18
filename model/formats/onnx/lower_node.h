#pragma once

#include "model/writing/lowering.h"

namespace layerscope::onnx {

/// As `lowered`. An emulated node is its float form between DequantizeLinear and QuantizeLinear nodes.
std::vector<WrittenNode> lowerNodes(Model& model, const Writing& writing, const Cut& cut, int opset);

} // namespace layerscope::onnx
