#pragma once

#include "model/graph/model.h"
#include "model/graph/model_file.h"

namespace layerscope {

/// The graphs, not yet connected. Use `readModel`.
Model readTfLite(const ModelFilePtr& file);

} // namespace layerscope
