#pragma once

#include "model/graph/model.h"

#include <string_view>

namespace layerscope {

/// The node's module, or else "encoder/layer.3" for a node named "/encoder/layer.3/MatMul". A node without such a name
/// goes by its output's.
std::string_view scopeOf(const Graph& graph, int node);

/// The path without its last part.
std::string_view parentOfScope(std::string_view scope);

} // namespace layerscope
