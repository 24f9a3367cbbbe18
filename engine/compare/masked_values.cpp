#include "engine/compare/masked_values.h"

#include "engine/precision/masks.h"

#include <algorithm>

namespace layerscope {

MaskedValues::MaskedValues(const ComparisonPlan& plan, int measured, const Tensors& reference)
    : m_reference(reference[measured] ? realValues(reference[measured]) : Tensor())
{
    if (!m_reference)
        return;
    if (std::ranges::count(plan.probes, measured) == 0 && mayHoldMask(plan.subject, measured)) {
        const double limit = maskLimit(extremesOf(m_reference).highest);
        const Storage& storage = plan.subject.storage[measured];
        std::ranges::transform(m_reference.values<float>(), std::back_inserter(m_isLeftOut),
                               [&](float value) { return value < limit; });
        m_hasMask = std::ranges::count(m_isLeftOut, 1) > 0 || (storage.hasSteps() && storage.range().lowest < limit);
    }
    if (plan.attentionMask != noIndex && reference[plan.attentionMask])
        leaveOutPadding(realValues(reference[plan.attentionMask]));
}

/// Any axis of the text's length is taken to run along it. One that only happens to be as long loses some of its
/// values to the figures, which does no harm.
void MaskedValues::leaveOutPadding(const Tensor& mask)
{
    const std::span<const float> isToken = mask.values<float>();
    const Shape& shape = m_reference.shape();
    if (mask.rank() != 2 || shape.size() < 2 || shape.front() != mask.shape().front() ||
        std::ranges::count(isToken, 0.0F) == 0)
        return;
    const std::int64_t length = mask.shape().back();
    const std::int64_t perText = elementsAfter(shape, 0);
    for (std::size_t axis = 1; axis < shape.size(); ++axis) {
        const std::int64_t stride = elementsAfter(shape, axis);
        if (shape[axis] != length)
            continue;
        m_isLeftOut.resize(m_reference.count());
        for (std::int64_t first = 0; first < m_reference.count(); first += stride) {
            if (isToken[first / perText * length + first / stride % length] == 0)
                std::fill_n(m_isLeftOut.begin() + first, stride, 1);
        }
    }
}

Tensor MaskedValues::without(const Tensor& real) const
{
    if (m_isLeftOut.empty() || real.count() != m_reference.count())
        return real;
    Tensor rest = real.clone();
    std::ranges::transform(real.values<float>(), m_isLeftOut, rest.writable<float>().begin(),
                           [](float value, std::uint8_t isLeftOut) { return isLeftOut != 0 ? 0 : value; });
    return rest;
}

Interval MaskedValues::neededRange() const
{
    const Interval shown = extremesOf(without(m_reference));
    return m_hasMask ? withRoomToHide(shown) : shown;
}

} // namespace layerscope
