#include "engine/kernels/parallel.h"

#include "model/base/hand_off.h"
#include "model/tensor/shape.h"

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>

namespace layerscope {
namespace {

/// More ranges than threads, so that a thread that is held up does not hold up the rest.
constexpr std::int64_t rangesPerThread = 4;

/// Each calling thread has its own, so one executor never waits for another's work.
tbb::task_arena& arenaOf(int threads)
{
    thread_local tbb::task_arena arena;
    const int available = std::min(threads, tbb::info::default_concurrency());
    if (!arena.is_active() || arena.max_concurrency() != available) {
        arena.terminate();
        arena.initialize(available);
    }
    return arena;
}

} // namespace

void parallelFor(int threads, std::int64_t count, std::int64_t grain,
                 const std::function<void(std::int64_t, std::int64_t)>& work)
{
    if (count <= 0)
        return;
    grain = std::max<std::int64_t>(grain, 1);
    if (threads <= 1 || count <= grain) {
        work(0, count);
        return;
    }
    const std::int64_t grains = divideUp(count, grain);
    const std::int64_t ranges = std::min(grains, threads * rangesPerThread);
    const auto startOf = [&](std::int64_t range) { return std::min(count, range * grains / ranges * grain); };
    ForkAndJoin order;
    arenaOf(threads).execute([&] {
        tbb::parallel_for(std::int64_t{0}, ranges,
                          [&](std::int64_t range) { order.share([&] { work(startOf(range), startOf(range + 1)); }); });
    });
}

} // namespace layerscope
