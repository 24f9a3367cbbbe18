#pragma once

#include "model/graph/model.h"

namespace layerscope {

/// The end of the node's name or else of its output's, short enough for a sentence. Empty if it has none that says more
/// than its number does.
std::string layerName(const Model& model, NodeId id);

/// " (block1/conv)", to follow a layer's number, or nothing.
std::string nameSuffix(const Model& model, NodeId id);

/// "#8 CONV_2D (block1/conv)"
std::string namedLayerLabel(const Model& model, NodeId id);

} // namespace layerscope
