#pragma once

#include "app/session/settings.h"
#include "engine/runtime/executor.h"

namespace layerscope {

/// The arithmetic and the threads that the settings ask for.
ExecutionOptions executionOptions(const Settings& settings);

} // namespace layerscope
