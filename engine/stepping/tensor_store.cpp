#include "engine/stepping/tensor_store.h"

#include <algorithm>

namespace layerscope {

TensorStore::TensorStore(std::size_t tensors, std::int64_t budget, std::function<bool(int)> isNeeded)
    : m_slots(tensors), m_budget(budget), m_isNeeded(std::move(isNeeded))
{
}

Tensor TensorStore::get(int tensor)
{
    const Slot& slot = m_slots[tensor];
    if (slot.droppable)
        m_byLastUse.splice(m_byLastUse.end(), m_byLastUse, slot.place);
    return slot.value;
}

void TensorStore::put(int tensor, Tensor value, Keep keep)
{
    erase(tensor);
    makeRoom(value.byteSize());
    m_bytes += value.byteSize();
    m_peak = std::max(m_peak, m_bytes);
    Slot& slot = m_slots[tensor];
    slot.value = std::move(value);
    slot.droppable = keep == Keep::WhileItFits;
    if (slot.droppable)
        slot.place = m_byLastUse.insert(m_byLastUse.end(), tensor);
}

void TensorStore::erase(int tensor)
{
    Slot& slot = m_slots[tensor];
    if (slot.droppable)
        m_byLastUse.erase(slot.place);
    m_bytes -= slot.value.byteSize();
    slot = {};
}

void TensorStore::drop(int tensor)
{
    if (m_slots[tensor].droppable)
        erase(tensor);
}

void TensorStore::makeRoom(std::int64_t bytes)
{
    while (bytes > m_budget - m_bytes && !m_byLastUse.empty()) {
        const auto spare = std::ranges::find_if_not(m_byLastUse, std::cref(m_isNeeded));
        erase(spare == m_byLastUse.end() ? m_byLastUse.front() : *spare);
    }
}

} // namespace layerscope
