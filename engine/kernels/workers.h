#pragma once

#include <cstddef>
#include <functional>

namespace layerscope {

/// Calls `work(worker)` for each worker, side by side. Each may use `parallelFor`.
void forEachWorker(std::size_t workers, const std::function<void(std::size_t)>& work);

} // namespace layerscope
