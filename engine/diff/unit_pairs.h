#pragma once

#include "engine/diff/outline.h"

namespace layerscope::diff {

/// Which unit of the earlier graph is which of the later one.
class UnitPairs {
public:
    UnitPairs(const Outline& before, const Outline& after);

    const Outline& before() const { return *m_before; }
    const Outline& after() const { return *m_after; }
    /// `noIndex` for a unit without a partner.
    int laterOf(int unit) const { return m_later[unit]; }
    int earlierOf(int unit) const { return m_earlier[unit]; }
    bool areFree(int earlier, int later) const { return m_later[earlier] == noIndex && m_earlier[later] == noIndex; }
    void pair(int earlier, int later);

    /// Call it after the last `pair`, and before the functions below.
    void settle();
    /// Where an operand of the earlier graph comes from, past units that have no partner.
    Operand earlierOrigin(const Operand& operand) const;
    /// Whether both are constants, or come from partners. What was only put in or taken out between them is passed.
    bool comeFromTheSame(const Operand& earlier, const Operand& later) const;
    /// The operands that do the same job in two partners; one of each two may be null.
    std::vector<std::pair<const Operand*, const Operand*>> operandsOf(int earlier) const;

private:
    const Outline* m_before;
    const Outline* m_after;
    std::vector<int> m_later;
    std::vector<int> m_earlier;
    /// For each unit without a partner, what it stands in for.
    std::vector<Operand> m_earlierOrigins;
    std::vector<Operand> m_laterOrigins;
};

} // namespace layerscope::diff
