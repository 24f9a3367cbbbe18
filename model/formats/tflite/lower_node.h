#pragma once

#include "model/graph/writing.h"

namespace layerscope::tfl {

/// As `lowered`: the integer operator where TFLite has one that fits the node's tensors, and otherwise DEQUANTIZE, the
/// float operator and QUANTIZE. Constants that it derives from weights are disguised already.
std::vector<Node> lowerNode(layerscope::Model& model, NodeId id, const Disguise& disguise);

} // namespace layerscope::tfl
