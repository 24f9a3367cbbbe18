#pragma once

#include "model/graph/memory_plan.h"
#include "model/graph/model.h"
#include "model/graph/model_file.h"

namespace layerscope {

/// The graphs, not yet connected. Use `readModel`.
Model readTfLite(const ModelFilePtr& file);

/// Reads the sizes and offsets that TFLite Micro goes by, and plans its arena.
MemoryPlan planTfLiteMicro(const Model& model);

} // namespace layerscope
