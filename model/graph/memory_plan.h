#pragma once

#include "model/graph/model.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace layerscope {

/// A stretch of the arena that is held for some steps.
struct MemoryBlock {
    /// Its `tensor` is `noIndex` for a kernel's scratch buffer, which belongs to the node of its first step.
    TensorId tensor;
    std::int64_t offset = 0;
    /// With the padding that alignment adds.
    std::int64_t size = 0;
    /// Positions in the plan's steps. Both count.
    int first = 0;
    int last = 0;

    bool isScratch() const { return tensor.tensor == noIndex; }
    bool isLiveAt(int step) const { return first <= step && step <= last; }
    std::int64_t end() const { return offset + size; }
};

/// Where a runtime keeps a model's tensors: in one block of memory, the arena, which they share over time.
struct MemoryPlan {
    /// Who lays the arena out: "TFLite Micro".
    std::string runtime;
    /// The file gives the offsets. Otherwise they are predicted.
    bool isStored = false;
    /// The nodes in the order that they run. A step's `node` is `noIndex` where a graph's inputs are written.
    std::vector<NodeId> steps;
    std::vector<MemoryBlock> blocks;
    /// The size of the planned part, which no block ends after.
    std::int64_t plannedBytes = 0;
    /// An estimate of what the runtime keeps beside it for as long as the model is loaded, if there is one.
    std::optional<std::int64_t> persistentBytes;
    /// What was assumed or left out, as whole sentences.
    std::vector<std::string> notes;

    std::int64_t totalBytes() const { return plannedBytes + persistentBytes.value_or(0); }
};

/// The step that decides the arena's size: of those with the block that ends highest, the fullest.
struct MemoryPeak {
    /// `noIndex` for a plan without blocks.
    int step = noIndex;
    /// Indices of the blocks that are live then, the largest first.
    std::vector<int> blocks;
    /// What they cover. The rest of the planned part is gaps.
    std::int64_t liveBytes = 0;
};

MemoryPeak peakOf(const MemoryPlan& plan);

/// Why the peak reaches as high as it does: the blocks that its highest one rests on, one on the next, from the top
/// down. Those that are live at the peak are left out.
std::vector<int> blocksBeneath(const MemoryPlan& plan, const MemoryPeak& peak);

/// The offset of a block that `placeBlocks` is to place.
inline constexpr std::int64_t openOffset = -1;

/// Puts each unplaced block in the lowest gap that is free for its whole life: the largest first, and of equal ones the
/// later. Gives the size that all blocks need.
std::int64_t placeBlocks(std::vector<MemoryBlock>& blocks);

} // namespace layerscope
