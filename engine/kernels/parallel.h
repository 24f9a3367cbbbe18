#pragma once

#include <cstdint>
#include <functional>

namespace layerscope {

/// Calls `work(first, last)` for ranges that together cover [0, count), on at most `threads` threads, the caller's
/// among them. Every range starts at a multiple of `grain`, the least work that is worth handing to another thread.
/// Throws what `work` throws. Several threads may call it at once.
void parallelFor(int threads, std::int64_t count, std::int64_t grain,
                 const std::function<void(std::int64_t first, std::int64_t last)>& work);

} // namespace layerscope
