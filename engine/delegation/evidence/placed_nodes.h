#pragma once

#include "engine/delegation/delegation.h"
#include "model/graph/model.h"

#include <string>
#include <vector>

namespace layerscope::evidence {

/// A node of ONNX Runtime's optimized graph.
struct PlacedNode {
    std::string provider;
    std::string name;
    std::string op;
    /// The same for the nodes of one partition, if the evidence says.
    int group = noIndex;

    /// It stands for a whole partition whose members are not listed.
    bool isFused() const { return name.starts_with(provider + "_"); }
};

using Placements = std::vector<PlacedNode>;

/// Leads the nodes of the optimized graph back to the model's. Throws if they are from another model.
Delegation recordOf(const Model& model, const Placements& placements, std::string source, bool isCutOff = false);

} // namespace layerscope::evidence
