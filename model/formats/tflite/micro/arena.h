#pragma once

#include "model/formats/tflite/micro/kernel_memory.h"
#include "model/graph/memory_plan.h"

#include <cstdint>
#include <vector>

namespace layerscope::micro {

struct StoredModel {
    std::vector<std::vector<StoredTensor>> graphs;
    /// A plan in the file: one for each tensor of each graph, which may be `openOffset`. Or none.
    std::vector<std::int32_t> offsets;
    /// After the FlatBuffer or in other files, where TFLite Micro does not look.
    bool hasWeightsOutside = false;
};

/// The arena as TFLite Micro lays it out, around the offsets that the file gives, if it gives any.
MemoryPlan planArena(const Model& model, const StoredModel& stored);

} // namespace layerscope::micro
