#pragma once

#include "engine/runtime/executor.h"

namespace layerscope {

/// The share of a node's output that was clamped to its quantized range. Clamping that an activation asks for is left
/// out: at 0 where the range starts there, at 6 where it then ends there, and the ends of a softmax, sigmoid or tanh.
double clippedShare(const Node& node, const NodeResult& result);

} // namespace layerscope
