#pragma once

#include "model/graph/model.h"

namespace layerscope::onnx {

/// As `lowered`, for a file of that opset: DequantizeLinear, the float operator, Clip and QuantizeLinear.
std::vector<Node> lowerNode(Model& model, NodeId id, int opset);

} // namespace layerscope::onnx
