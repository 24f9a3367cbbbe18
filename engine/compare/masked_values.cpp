#include "engine/compare/masked_values.h"

#include "engine/precision/roles.h"

#include <algorithm>

namespace layerscope {
namespace {

/// The smallest constant that masks use is −255.
constexpr double maskingGap = 200;
/// A softmax gives a score that is this much lower less than a twenty-thousandth.
constexpr double hidingGap = 10;

bool mayBeMasked(const ComparisonPlan& plan, int measured)
{
    const Graph& graph = plan.subject.shadow->main();
    const int producer = graph.tensors[measured].producer;
    if (producer == noIndex || roleOf(graph.nodes[plan.layers.of(producer).node]) == Role::Weighted)
        return false;
    const std::vector<int> readers = readersOf(graph, measured, Past::Conversions);
    return !readers.empty() && std::ranges::count(plan.probes, measured) == 0 &&
           std::ranges::all_of(readers, [&](int reader) { return graph.nodes[reader].facts.kind == OpKind::Softmax; });
}

} // namespace

MaskedValues::MaskedValues(const ComparisonPlan& plan, int measured, const Tensor& reference) : m_reference(reference)
{
    if (reference.type() != ElementType::Float32 || !mayBeMasked(plan, measured))
        return;
    m_limit = static_cast<float>(std::min(extremesOf(reference).highest, 0.0) - maskingGap);
    m_count = std::ranges::count_if(reference.values<float>(), [&](float value) { return value < m_limit; });
}

Tensor MaskedValues::without(const Tensor& real) const
{
    if (m_count == 0 || real.count() != m_reference.count())
        return real;
    Tensor rest = real.clone();
    std::ranges::transform(real.values<float>(), m_reference.values<float>(), rest.writable<float>().begin(),
                           [&](float value, float reference) { return reference < m_limit ? 0 : value; });
    return rest;
}

Interval MaskedValues::neededRange() const
{
    Interval range = extremesOf(without(m_reference));
    range.lowest -= m_count > 0 ? hidingGap : 0;
    return range;
}

} // namespace layerscope
