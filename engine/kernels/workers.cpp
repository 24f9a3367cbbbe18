#include "engine/kernels/workers.h"

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>

#include "model/base/hand_off.h"

namespace layerscope {

void forEachWorker(std::size_t workers, const std::function<void(std::size_t)>& work)
{
    tbb::task_arena arena(std::clamp(static_cast<int>(workers), 1, tbb::info::default_concurrency()));
    ForkAndJoin order;
    const auto share = [&](std::size_t worker) { order.share([&] { work(worker); }); };
    arena.execute([&] { tbb::parallel_for(std::size_t{0}, workers, share, tbb::simple_partitioner()); });
}

} // namespace layerscope
