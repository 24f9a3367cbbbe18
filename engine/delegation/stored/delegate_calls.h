#pragma once

#include "engine/delegation/delegation.h"
#include "model/graph/model.h"

namespace layerscope {

/// Whether the model's own file says which nodes each delegate takes, be it none.
bool storesDelegation(const Model& model);

/// Each delegate call of such a model as a partition.
Delegation delegateCallsOf(const Model& model);

} // namespace layerscope
