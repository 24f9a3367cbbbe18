#pragma once

#include "model/graph/model.h"

namespace layerscope {

/// Multiply-adds of a convolution, matrix product or recurrent layer; 0 for other nodes and for unknown shapes.
std::int64_t multiplyAdds(const Graph& graph, int node);

/// The constants that the node reads directly.
std::int64_t weightBytes(const Graph& graph, int node);

std::int64_t outputBytes(const Graph& graph, int node);

} // namespace layerscope
