#pragma once

#include "model/graph/model.h"

namespace layerscope::tfl {

void describeOperator(const Graph& graph, const Node& node, OpFacts& facts);

/// The newest version of the node's operator whose meaning is known.
int newestVersionOf(const Node& node);

} // namespace layerscope::tfl
