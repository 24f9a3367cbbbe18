#pragma once

#include "app/session/settings.h"
#include "model/graph/model.h"

namespace layerscope {

OptionTable modelOptions();

bool hasOpenInput(const Graph& graph);

/// Reads the file under "model" and infers its shapes. Open dimensions come from the options, or else from the input.
ModelPtr openModel(const Settings& settings);

} // namespace layerscope
