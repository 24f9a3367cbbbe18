#pragma once

#include "model/tensor/tensor.h"

#include <functional>
#include <list>
#include <vector>

namespace layerscope {

/// The values of one graph's tensors, within a budget of bytes. Past it, the least recently used are dropped.
class TensorStore {
public:
    enum class Keep : std::uint8_t { WhileItFits, Always };

    /// `isNeeded` tells which tensors a later node will read; those are dropped last.
    TensorStore(std::size_t tensors, std::int64_t budget, std::function<bool(int)> isNeeded);

    /// No value if it was never stored or has been dropped.
    Tensor get(int tensor);
    bool has(int tensor) const { return static_cast<bool>(m_slots[tensor].value); }
    /// `Always` is for a value that cannot be computed again.
    void put(int tensor, Tensor value, Keep keep = Keep::WhileItFits);
    void erase(int tensor);
    /// The same, unless it is kept `Always`.
    void drop(int tensor);
    /// Drops tensors until this many more bytes fit, or nothing is left to drop.
    void makeRoom(std::int64_t bytes);

    std::int64_t bytesHeld() const { return m_bytes; }
    std::int64_t peakBytes() const { return m_peak; }

private:
    struct Slot {
        Tensor value;
        bool droppable = false;
        std::list<int>::iterator place;
    };

    std::vector<Slot> m_slots;
    std::list<int> m_byLastUse;
    std::int64_t m_budget;
    std::function<bool(int)> m_isNeeded;
    std::int64_t m_bytes = 0;
    std::int64_t m_peak = 0;
};

} // namespace layerscope
