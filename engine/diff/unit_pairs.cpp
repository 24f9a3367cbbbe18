#include "engine/diff/unit_pairs.h"

#include <algorithm>

namespace layerscope::diff {
namespace {

Operand originOf(const Operand& operand, const std::vector<int>& partners, const std::vector<Operand>& origins)
{
    return operand.source == noIndex || partners[operand.source] != noIndex ? operand : origins[operand.source];
}

std::vector<Operand> originsIn(const Outline& outline, const std::vector<int>& partners)
{
    std::vector<Operand> origins(outline.size());
    for (int unit = 0; unit < outline.size(); ++unit) {
        const std::vector<Operand>& operands = outline[unit].operands;
        const auto computed = std::ranges::find(operands, noIndex, &Operand::constant);
        origins[unit] = computed == operands.end() ? Operand{.source = unit} : originOf(*computed, partners, origins);
    }
    return origins;
}

bool commutes(const Node* node)
{
    return node && (node->facts.kind == OpKind::Add || node->facts.kind == OpKind::Multiply);
}

} // namespace

UnitPairs::UnitPairs(const Outline& before, const Outline& after)
    : m_before(&before), m_after(&after), m_later(before.size(), noIndex), m_earlier(after.size(), noIndex)
{
}

void UnitPairs::pair(int earlier, int later)
{
    m_later[earlier] = later;
    m_earlier[later] = earlier;
}

void UnitPairs::settle()
{
    m_earlierOrigins = originsIn(before(), m_later);
    m_laterOrigins = originsIn(after(), m_earlier);
}

Operand UnitPairs::earlierOrigin(const Operand& operand) const
{
    return originOf(operand, m_later, m_earlierOrigins);
}

bool UnitPairs::comeFromTheSame(const Operand& earlier, const Operand& later) const
{
    if (earlier.source == noIndex || later.source == noIndex)
        return earlier.source == later.source && (earlier.constant == noIndex) == (later.constant == noIndex);
    const Operand from = earlierOrigin(earlier);
    const Operand to = originOf(later, m_earlier, m_laterOrigins);
    return from.source != noIndex && to.source != noIndex && m_later[from.source] == to.source &&
           from.result == to.result;
}

std::vector<std::pair<const Operand*, const Operand*>> UnitPairs::operandsOf(int earlier) const
{
    const Unit& from = before()[earlier];
    const Unit& to = after()[m_later[earlier]];
    if (commutes(before().nodeOf(from)) && commutes(after().nodeOf(to)) && from.operands.size() == 2 &&
        to.operands.size() == 2) {
        const auto agreeing = [&](int first) {
            return comeFromTheSame(from.operands[0], to.operands[first]) +
                   comeFromTheSame(from.operands[1], to.operands[1 - first]);
        };
        if (agreeing(1) > agreeing(0))
            return {{&from.operands[0], &to.operands[1]}, {&from.operands[1], &to.operands[0]}};
    }
    std::vector<std::pair<const Operand*, const Operand*>> pairs;
    for (const Operand& operand : from.operands)
        pairs.emplace_back(&operand, to.operandIn(operand.slot));
    for (const Operand& operand : to.operands) {
        if (!from.operandIn(operand.slot))
            pairs.emplace_back(nullptr, &operand);
    }
    return pairs;
}

} // namespace layerscope::diff
