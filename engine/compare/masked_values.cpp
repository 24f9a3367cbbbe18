#include "engine/compare/masked_values.h"

#include "engine/precision/roles.h"

#include <algorithm>

namespace layerscope {
namespace {

/// The smallest constant that masks use is −255.
constexpr double maskingGap = 200;
/// A softmax gives a score that is this much lower less than a twenty-thousandth.
constexpr double hidingGap = 10;

/// Whether the values only go to softmaxes, perhaps after being moved and added to.
bool feedsOnlySoftmaxes(const Graph& graph, int tensor, int additions)
{
    const std::vector<int> readers = readersOf(graph, tensor, Past::SharedScales);
    return !readers.empty() && std::ranges::all_of(readers, [&](int reader) {
        const Node& node = graph.nodes[reader];
        return node.facts.kind == OpKind::Softmax || roleOf(node) == Role::Moves ||
               (node.facts.kind == OpKind::Add && additions > 0 &&
                feedsOnlySoftmaxes(graph, node.output(), additions - 1));
    }) && std::ranges::any_of(readers, [&](int reader) { return roleOf(graph.nodes[reader]) != Role::Moves; });
}

bool mayBeMasked(const ComparisonPlan& plan, int measured)
{
    const Graph& graph = plan.subject.shadow->main();
    const int producer = graph.tensors[measured].producer;
    return producer != noIndex && roleOf(graph.nodes[plan.layers.of(producer).node]) != Role::Weighted &&
           std::ranges::count(plan.probes, measured) == 0 && feedsOnlySoftmaxes(graph, measured, 1);
}

} // namespace

MaskedValues::MaskedValues(const ComparisonPlan& plan, int measured, const Tensors& reference)
    : m_reference(reference[measured] ? realValues(reference[measured]) : Tensor())
{
    if (!m_reference)
        return;
    if (mayBeMasked(plan, measured)) {
        const double limit = std::min(std::max(extremesOf(m_reference).highest, -maskingGap), 0.0) - maskingGap;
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
    Interval range = extremesOf(without(m_reference));
    range.lowest -= m_hasMask ? hidingGap : 0;
    return range;
}

} // namespace layerscope
