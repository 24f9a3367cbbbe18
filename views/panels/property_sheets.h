#pragma once

#include "engine/delegation/delegation.h"
#include "engine/stepping/run_state.h"
#include "model/graph/layers.h"
#include "views/panels/property_tree.h"

namespace layerscope {

/// Its attributes, inputs, outputs, cost, the other nodes of its layer, and where it runs. `delegation` may be null.
PropertySheet nodeSheet(const Model& model, NodeId id, const Layer& layer, const Delegation* delegation,
                        const NodeRecord& record);

/// Its inputs, outputs, sizes, signatures, operator counts and metadata. It visits every node.
PropertySheet modelSheet(const Model& model);

} // namespace layerscope
