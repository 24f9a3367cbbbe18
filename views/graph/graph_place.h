#pragma once

#include "model/graph/model.h"

namespace layerscope {

/// A node, a tensor, both or neither, in one of a model's graphs.
struct GraphPlace {
    int graph = 0;
    int node = noIndex;
    int tensor = noIndex;

    bool operator==(const GraphPlace&) const = default;
};

} // namespace layerscope
