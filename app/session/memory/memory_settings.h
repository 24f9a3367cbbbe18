#pragma once

#include "app/session/session.h"
#include "engine/memory/memory_use.h"

namespace layerscope {

/// From `--sram` and `--flash`.
MemoryLimits memoryLimits(const Settings& settings);

/// Of the session's model, with the estimates that `--evidence` holds.
MemoryUse memoryUseOf(Session& session);

/// Its `memoryFindings`. Without a limit it reads nothing.
Findings limitFindings(Session& session);

} // namespace layerscope
