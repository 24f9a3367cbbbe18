#pragma once

#include "app/workspace/workspace.h"
#include "views/graph/graph_place.h"

namespace layerscope {

/// From a list, a tensor comes with the node that makes or reads it.
inline void followLink(Workspace& workspace, const GraphPlace& place)
{
    if (place.tensor == noIndex)
        workspace.selectNode({place.graph, place.node});
    else
        workspace.selectTensor({place.graph, place.tensor});
}

} // namespace layerscope
