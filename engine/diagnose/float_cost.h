#pragma once

#include "engine/delegation/rules/profile.h"
#include "engine/delegation/summary.h"

namespace layerscope {

struct TargetCost {
    std::string name;
    DelegationSummary before;
    DelegationSummary after;
};

/// What a target is predicted to take of a quantized model, as it is and with these layers in float.
TargetCost costOfFloatLayers(const Model& model, const std::vector<NodeId>& layers, const Profile& target);

} // namespace layerscope
