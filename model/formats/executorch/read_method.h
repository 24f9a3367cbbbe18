#pragma once

#include "model/formats/executorch/flat_program.h"
#include "model/graph/model.h"

namespace layerscope::pte {

/// Where the program's plan puts a tensor, or a delegate's scratch memory if `tensor` is `noIndex`.
struct Placement {
    int tensor = noIndex;
    std::uint32_t arena = 0;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    /// The nodes during which it is held. The first is `noIndex` for what has a value from the start.
    int firstNode = noIndex;
    int lastNode = noIndex;
};

struct MethodGraph {
    Graph graph;
    std::vector<Placement> placements;
};

/// A node for each instruction, but for an XNNPACK call, which gives the nodes of its payload.
MethodGraph readMethod(FlatProgram& program, const flat::Method& method);

} // namespace layerscope::pte
