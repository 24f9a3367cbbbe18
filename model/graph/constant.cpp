#include "model/graph/constant.h"

#include <mutex>

namespace layerscope {

struct Constant::Shared {
    std::mutex mutex;
    std::function<Tensor()> load;
    Tensor value;
};

Constant::Constant(Tensor value) : m_shared(std::make_shared<Shared>())
{
    m_shared->value = std::move(value);
}

Constant::Constant(std::function<Tensor()> load) : m_shared(std::make_shared<Shared>())
{
    m_shared->load = std::move(load);
}

Tensor Constant::value() const
{
    if (!m_shared)
        return {};
    const std::scoped_lock lock(m_shared->mutex);
    if (!m_shared->value && m_shared->load)
        m_shared->value = m_shared->load();
    return m_shared->value;
}

Tensor Constant::passingValue() const
{
    if (!m_shared)
        return {};
    const std::scoped_lock lock(m_shared->mutex);
    return m_shared->value || !m_shared->load ? m_shared->value : m_shared->load();
}

} // namespace layerscope
