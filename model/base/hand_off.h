#pragma once

#include <atomic>

namespace layerscope {

/// Qt and TBB order the threads between which they pass work, but ThreadSanitizer cannot see into them. This repeats
/// that order where it can: all that a thread did before `give` comes before all that another does after `take`.
class HandOff {
public:
    void give() { m_gifts.fetch_add(1, std::memory_order_release); }
    void take() const { static_cast<void>(m_gifts.load(std::memory_order_acquire)); }

private:
    std::atomic<unsigned> m_gifts = 0;
};

} // namespace layerscope
