#pragma once

#include "model/graph/model.h"

#include <vector>

namespace layerscope {

/// For each node, whether it is shape plumbing: it works out sizes, indices or a factor from shapes and constants
/// alone, for another node to use.
std::vector<bool> findShapePlumbing(const Graph& graph);

} // namespace layerscope
