#pragma once

#include "app/session/settings.h"
#include "model/graph/model.h"

namespace layerscope {

bool hasOpenInput(const Graph& graph);

/// For `Session::model`.
ModelPtr openModel(const Settings& settings);

} // namespace layerscope
