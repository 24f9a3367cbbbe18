#pragma once

#include <atomic>
#include <memory>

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

/// The same for work that is shared out and waited for. Make it before the threads begin, and end it after them.
class ForkAndJoin {
public:
    ForkAndJoin() { m_started.give(); }
    ~ForkAndJoin() { m_finished.take(); }

    /// Runs one thread's share, which may throw.
    template <class Work>
    void share(const Work& work)
    {
        m_started.take();
        const std::unique_ptr<HandOff, void (*)(HandOff*)> atExit(&m_finished, [](HandOff* end) { end->give(); });
        work();
    }

private:
    HandOff m_started;
    HandOff m_finished;
};

} // namespace layerscope
