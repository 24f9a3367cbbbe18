#pragma once

#include "model/graph/memory_plan.h"
#include "model/graph/model_file.h"

namespace layerscope::pte {

/// A graph and a signature for each method. The main one is "forward", or else the first.
Model readProgram(const ModelFilePtr& file);

/// The .ptd files from which the program takes weights.
std::vector<Path> dataFilesOf(const ModelFilePtr& file);

/// Of the main method.
MemoryPlan storedMemoryPlan(const Model& model);

} // namespace layerscope::pte
