#pragma once

#include "model/graph/model.h"

namespace layerscope {

/// The one thing that all panels show. Each part may be `noIndex`.
struct Selection {
    int graph = 0;
    int node = noIndex;
    int tensor = noIndex;
    /// A row-major index into the tensor.
    std::int64_t element = noIndex;

    NodeId nodeId() const { return {graph, node}; }
    TensorId tensorId() const { return {graph, tensor}; }
    bool operator==(const Selection&) const = default;
};

} // namespace layerscope
