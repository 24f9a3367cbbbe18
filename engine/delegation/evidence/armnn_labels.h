#pragma once

#include "model/graph/model.h"

#include <string_view>

namespace layerscope::evidence {

/// The nodes that Arm NN's delegate may mean by a label in its log. It names its own layers, such as POOLING_2D, and
/// releases of 2021 name the function that checked them, such as VisitPoolingOperator.
std::vector<int> nodesOfArmNnLabel(const Graph& graph, std::string_view label);

/// Whether a model that has no such node cannot be the log's. Any other label may be of a layer that Arm NN adds,
/// such as a reshape.
bool isTellingArmNnLabel(std::string_view label);

} // namespace layerscope::evidence
