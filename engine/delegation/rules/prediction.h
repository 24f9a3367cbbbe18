#pragma once

#include "engine/delegation/rules/profile.h"
#include "model/base/progress.h"

namespace layerscope {

/// The user's say over single nodes.
struct NodeChoices {
    /// Kept from every delegate.
    std::set<NodeId> denied;
    /// Taken as supported by the first delegate, whatever its rules say.
    std::set<NodeId> allowed;
};

/// What the targets would take, in this order. The blockers are those of the first.
Delegation predict(const Model& model, std::span<const Profile> targets, const NodeChoices& choices = {},
                   const Progress& progress = {});

/// Notes where the two disagree, and lends the prediction's reasons to nodes for which the record has none.
void compareWithPrediction(Delegation& record, const Delegation& prediction);

/// Ranks the refusals of a record, by partitioning again without each.
void rankRecordedBlockers(const Model& model, Delegation& record, const Progress& progress = {});

/// What the target's own tools call the denied nodes, each once. Throws for a name that a list cannot hold.
std::vector<std::string> denyListItems(const Model& model, const Profile& target, const std::set<NodeId>& denied);

} // namespace layerscope
