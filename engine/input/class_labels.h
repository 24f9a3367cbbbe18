#pragma once

#include "model/graph/model.h"

namespace layerscope {

/// The class names in a file, read in the way that suits the graph's outputs. Throws, with both counts, if the graph
/// is a classifier and no way does.
std::vector<std::string> readLabelsFor(const Graph& graph, const Path& file);

} // namespace layerscope
