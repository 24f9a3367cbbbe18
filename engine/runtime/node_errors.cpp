#include "engine/runtime/node_errors.h"

#include "model/base/limits.h"

namespace layerscope {

void rethrowAtNode(const Model& model, NodeId id)
{
    const Error cause = currentError();
    if (cause.kind() == Error::Kind::Cancelled)
        throw Error(cause);
    const std::string where = id.graph == 0 ? "" : fmt::format(" of subgraph {}", id.graph);
    throw Error(fmt::format("node {}{}: {}", nodeLabel(model.graphs[id.graph], id.node), where, cause.message()),
                Error::Kind::CannotRun);
}

void checkCallLimits(int depth, std::int64_t bodiesRun)
{
    constexpr std::int64_t mostBodies = 4 * limits::loopIterations;
    require(depth < limits::graphNesting, "subgraphs call each other deeper than the limit of {}",
            limits::graphNesting);
    require(bodiesRun <= mostBodies, "its loops have not ended within the limit of {} subgraph runs", mostBodies);
}

} // namespace layerscope
