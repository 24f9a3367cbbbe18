#pragma once

#include "engine/delegation/delegation.h"
#include "model/graph/model.h"

namespace layerscope {

/// Whether it is Vela's output folder or one of the CSV files in it.
bool isVelaOutput(const Path& path);

/// As `readEvidence`, but it also takes those, and adds Vela's estimates where the evidence has any.
Delegation readEvidenceAndEstimates(const Model& model, const Path& path);

} // namespace layerscope
