#pragma once

#include "model/graph/memory_plan.h"

namespace layerscope::micro {

/// The arena as TFLite Micro lays it out, around the offsets that the file gives, if it gives any.
MemoryPlan planArena(const Model& model);

} // namespace layerscope::micro
