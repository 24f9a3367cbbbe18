#pragma once

#include "model/graph/model.h"

namespace layerscope {

/// As options spell a node: "8" in the main graph, and "2:8" in subgraph 2.
std::string nodeNumber(NodeId id);
/// Nothing if the text has neither form.
std::optional<NodeId> parseNodeNumber(std::string_view text);

/// "#8 CONV_2D" or "#2:8 CONV_2D"
std::string layerLabel(const Model& model, NodeId id);

} // namespace layerscope
