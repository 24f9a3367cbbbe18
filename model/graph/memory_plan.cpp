#include "model/graph/memory_plan.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace layerscope {
namespace {

/// Blocks may lie inside each other, as views and a compiler's own tensors do.
std::int64_t coveredBytes(const MemoryPlan& plan, std::vector<int> live)
{
    std::ranges::sort(live, {}, [&](int block) { return plan.blocks[block].offset; });
    std::int64_t covered = 0;
    std::int64_t reached = 0;
    for (const int index : live) {
        const MemoryBlock& block = plan.blocks[index];
        covered += std::max<std::int64_t>(block.end() - std::max(reached, block.offset), 0);
        reached = std::max(reached, block.end());
    }
    return covered;
}

} // namespace

MemoryPeak peakOf(const MemoryPlan& plan)
{
    MemoryPeak peak;
    std::int64_t top = 0;
    std::vector<std::int64_t> changes(plan.steps.size() + 1);
    std::vector<int> topChanges(changes.size());
    for (const MemoryBlock& block : plan.blocks)
        top = std::max(top, block.end());
    for (const MemoryBlock& block : plan.blocks) {
        changes.at(block.first) += block.size;
        changes.at(block.last + 1) -= block.size;
        topChanges[block.first] += block.end() == top ? 1 : 0;
        topChanges[block.last + 1] -= block.end() == top ? 1 : 0;
    }
    std::int64_t held = 0;
    int atTop = 0;
    std::pair<std::int64_t, bool> best{-1, false};
    for (int step = 0; step < std::ssize(plan.steps); ++step) {
        held += changes[step];
        atTop += topChanges[step];
        if (const std::pair fullness{held, plan.steps[step].node != noIndex}; atTop > 0 && fullness > best) {
            best = fullness;
            peak.step = step;
        }
    }
    for (int index = 0; index < std::ssize(plan.blocks); ++index) {
        if (plan.blocks[index].isLiveAt(peak.step))
            peak.blocks.push_back(index);
    }
    std::ranges::stable_sort(peak.blocks, std::greater(), [&](int block) { return plan.blocks[block].size; });
    peak.liveBytes = coveredBytes(plan, peak.blocks);
    return peak;
}

std::vector<int> blocksBeneath(const MemoryPlan& plan, const MemoryPeak& peak)
{
    std::vector<int> beneath;
    if (peak.blocks.empty())
        return beneath;
    const MemoryBlock* upper =
        &plan.blocks[std::ranges::max(peak.blocks, {}, [&](int block) { return plan.blocks[block].end(); })];
    for (;;) {
        const auto lower = std::ranges::find_if(plan.blocks, [&](const MemoryBlock& block) {
            return block.size > 0 && block.end() == upper->offset && block.first <= upper->last &&
                   upper->first <= block.last;
        });
        if (lower == plan.blocks.end())
            return beneath;
        if (!lower->isLiveAt(peak.step))
            beneath.push_back(static_cast<int>(lower - plan.blocks.begin()));
        upper = &*lower;
    }
}

std::int64_t placeBlocks(std::vector<MemoryBlock>& blocks)
{
    std::vector<MemoryBlock*> placed;
    std::vector<MemoryBlock*> waiting;
    for (std::size_t index = blocks.size(); index-- > 0;)
        (blocks[index].offset == openOffset ? waiting : placed).push_back(&blocks[index]);
    std::ranges::sort(placed, {}, &MemoryBlock::offset);
    std::ranges::stable_sort(waiting, std::greater(), &MemoryBlock::size);
    for (MemoryBlock* block : waiting) {
        block->offset = 0;
        for (const MemoryBlock* other : placed) {
            if (other->first > block->last || other->last < block->first)
                continue;
            if (other->offset >= block->end())
                break;
            block->offset = std::max(block->offset, other->end());
        }
        placed.insert(std::ranges::upper_bound(placed, block->offset, {}, &MemoryBlock::offset), block);
    }
    std::int64_t top = 0;
    for (const MemoryBlock& block : blocks)
        top = std::max(top, block.end());
    return top;
}

} // namespace layerscope
