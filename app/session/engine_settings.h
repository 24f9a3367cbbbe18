#pragma once

#include "app/session/settings.h"
#include "engine/runtime/executor.h"

namespace layerscope {

OptionTable engineOptions();

/// The arithmetic and the threads that the settings ask for.
ExecutionOptions executionOptions(const Settings& settings);

} // namespace layerscope
