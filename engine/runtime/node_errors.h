#pragma once

#include "model/base/error.h"
#include "model/graph/model.h"

namespace layerscope {

/// Throws the exception being handled again, as an error of kind CannotRun that names the node.
[[noreturn]] void rethrowAtNode(const Model& model, NodeId id);

template <class Work>
decltype(auto) atNode(const Model& model, NodeId id, Work&& work)
{
    try {
        return std::forward<Work>(work)();
    } catch (...) {
        rethrowAtNode(model, id);
    }
}

/// Before a subgraph is entered from `depth`. `bodiesRun` counts all runs under the outermost call, since two nested
/// endless loops would otherwise multiply the limit on iterations.
void checkCallLimits(int depth, std::int64_t bodiesRun);

} // namespace layerscope
