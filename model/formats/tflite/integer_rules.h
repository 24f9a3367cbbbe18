#pragma once

#include "model/writing/integer_rules.h"

namespace layerscope::tfl {

extern const IntegerRules integerRules;

/// The lowest version of the node's operator that takes the types and scales of its tensors.
int versionForTensors(const Graph& graph, const Node& node);

} // namespace layerscope::tfl
