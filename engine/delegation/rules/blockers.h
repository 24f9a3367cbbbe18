#pragma once

#include "engine/delegation/partitioner.h"
#include "model/base/progress.h"

namespace layerscope {

/// Groups the offer's refusals in one graph, and finds what removing each group gains by partitioning again. The first
/// node of a blocker is the one that it is named for.
void addBlockers(const Model& model, int graph, const Offer& offer, std::vector<Blocker>& blockers,
                 const Progress& progress);

} // namespace layerscope
