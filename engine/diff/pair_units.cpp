#include "engine/diff/pair_units.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <queue>
#include <unordered_map>

namespace layerscope::diff {
namespace {

/// How many layers in a row may have been put in or taken out between a pair and the next.
constexpr int mostSkipped = 3;
/// Up to this many pairs of neighbours are all weighed. Longer lists are sorted, and held side by side.
constexpr std::size_t mostWeighed = 1024;
constexpr std::size_t mostLinks = 8;
/// Fewer values, such as a shape, say little about which layer has them.
constexpr std::int64_t leastTellingWeights = 16;

/// 1 for the same weights, nearly 1 after rounding, and 0 for unrelated ones.
double likenessOfWeights(const UnitPairs& pairs, int earlier, int later)
{
    constexpr double unrelatedDistance = 0.1;
    const Unit& from = pairs.before()[earlier];
    const Unit& to = pairs.after()[later];
    if (from.constants == to.constants)
        return 1;
    if (from.weightCount != to.weightCount)
        return 0;
    const std::span<const float> first = pairs.before().profileOf(earlier);
    const std::span<const float> second = pairs.after().profileOf(later);
    double distance = 0;
    double total = 0;
    for (std::size_t channel = 0; channel < first.size() && first.size() == second.size(); ++channel) {
        distance += std::abs(first[channel] - second[channel]);
        total += std::max(first[channel], second[channel]);
    }
    // Only equal weights get the whole mark.
    return distance < unrelatedDistance * total ? 0.9 * (1 - distance / total / unrelatedDistance) : 0;
}

bool shareAName(const Unit& one, const Unit& other)
{
    return (!one.names[0].empty() && one.names[0] == other.names[0]) ||
           (!one.names[1].empty() && one.names[1] == other.names[1]);
}

/// A unit near one that has just been paired.
struct Near {
    int unit = noIndex;
    /// Layers in between. A conversion counts for little.
    double skipped = 0;
    /// Tells the operands or the results of the paired unit apart.
    int port = 0;
};

/// Grows a pairing outward from what is paired, always taking the likeliest pair next.
class Grower {
public:
    Grower(const Outline& before, const Outline& after, const Progress& progress)
        : m_pairs(before, after), m_before(before), m_after(after), m_progress(progress)
    {
    }

    void pairNamesakes()
    {
        std::vector<std::pair<int, int>> found;
        for (const int which : {0, 1}) {
            forUnique([which](const Unit& unit) { return unit.names[which]; },
                      [&](int earlier, int later) {
                          m_pairs.pair(earlier, later);
                          found.emplace_back(earlier, later);
                      });
        }
        for (const auto& [earlier, later] : found)
            proposeAround(earlier, later);
    }

    UnitPairs finish()
    {
        forUnique([](const Unit& unit) { return unit.weightCount >= leastTellingWeights ? unit.constants : 0; },
                  [&](int earlier, int later) { propose({earlier}, {later}); });
        const auto isEnd = [](const Unit& unit) { return unit.kind != DiffPlace::Kind::Layer; };
        proposeAmong(freeUnits(true, isEnd), freeUnits(false, isEnd));
        grow();
        proposeFarApart();
        grow();
        // What is left of these has nothing but its kind and its order to go by.
        const auto isLoose = [&](const Unit& unit) {
            return isEnd(unit) ||
                   std::ranges::count(unit.operands, noIndex, &Operand::source) == std::ssize(unit.operands);
        };
        proposeAmong(freeUnits(true, isLoose), freeUnits(false, isLoose));
        grow();
        pairReplaced();
        m_pairs.settle();
        return std::move(m_pairs);
    }

private:
    struct Candidate {
        double score = 0;
        int earlier = 0;
        int later = 0;

        /// Of equals, those that keep their place come first.
        auto rank() const { return std::tuple(score, -std::abs(earlier - later), -earlier, -later); }
        bool operator<(const Candidate& other) const { return rank() < other.rank(); }
    };

    bool isFree(bool isEarlier, int unit) const
    {
        return (isEarlier ? m_pairs.laterOf(unit) : m_pairs.earlierOf(unit)) == noIndex;
    }

    template <class Accepts>
    std::vector<Near> freeUnits(bool isEarlier, Accepts accepts) const
    {
        const Outline& outline = isEarlier ? m_before : m_after;
        std::vector<Near> units;
        for (int unit = 0; unit < outline.size(); ++unit) {
            if (isFree(isEarlier, unit) && accepts(outline[unit]))
                units.push_back({unit, 0, outline.nodeOf(outline[unit]) ? 0 : outline[unit].index});
        }
        return units;
    }

    /// Calls `take` for free units of one family whose key no other unit of their graphs has. An empty key is none.
    template <class KeyOf, class Take>
    void forUnique(KeyOf keyOf, Take take) const
    {
        using Key = std::invoke_result_t<KeyOf, const Unit&>;
        std::unordered_map<Key, int> owners[3][2];
        const auto ownersOf = [&](const Unit& unit, int side) -> auto& {
            return owners[static_cast<int>(unit.kind)][side];
        };
        for (const int side : {0, 1}) {
            const Outline& outline = side == 0 ? m_before : m_after;
            for (int unit = 0; unit < outline.size(); ++unit) {
                if (const auto [entry, isNew] = ownersOf(outline[unit], side).emplace(keyOf(outline[unit]), unit);
                    !isNew)
                    entry->second = noIndex;
            }
        }
        for (int earlier = 0; earlier < m_before.size(); ++earlier) {
            const Unit& unit = m_before[earlier];
            const Key key = keyOf(unit);
            const auto later = ownersOf(unit, 1).find(key);
            if (key != Key() && ownersOf(unit, 0)[key] == earlier && later != ownersOf(unit, 1).end() &&
                later->second != noIndex && m_pairs.areFree(earlier, later->second) &&
                unit.family == m_after[later->second].family)
                take(earlier, later->second);
        }
    }

    /// The free units above or below a unit, looking past conversions and a few other free units.
    std::vector<Near> nearTo(bool isEarlier, int start, bool looksDown) const
    {
        constexpr double conversion = 1.0 / 16;
        constexpr std::size_t enough = 24;
        const Outline& outline = isEarlier ? m_before : m_after;
        std::vector<Near> found;
        const auto addNeighbours = [&](int unit, double skipped, std::optional<int> port) {
            for (const Operand& operand : looksDown ? std::span<const Operand>() : outline[unit].operands) {
                if (operand.source != noIndex)
                    found.push_back({operand.source, skipped, port.value_or(operand.slot)});
            }
            for (const int reader : looksDown ? outline[unit].readers : std::span<const int>()) {
                const auto operands = firstOf(outline[reader].operands);
                const auto read = std::ranges::find(operands, unit, &Operand::source);
                found.push_back({reader, skipped, port.value_or(read == operands.end() ? 0 : read->result)});
            }
        };
        addNeighbours(start, 0, {});
        for (std::size_t next = 0; next < found.size(); ++next) {
            const Near near = found[next];
            const Unit& unit = outline[near.unit];
            const std::size_t more = looksDown ? unit.readers.size() : unit.operands.size();
            const bool isFirstConversion = unit.converts && near.skipped < 2 * conversion;
            if (isFirstConversion || (near.skipped < mostSkipped && found.size() + more <= enough &&
                                      (unit.converts || isFree(isEarlier, near.unit))))
                addNeighbours(near.unit, near.skipped + (unit.converts ? conversion : 1), near.port);
        }
        std::erase_if(found, [&](const Near& near) { return !isFree(isEarlier, near.unit); });
        return found;
    }

    template <class T>
    static std::span<const T> firstOf(const std::vector<T>& all)
    {
        return std::span(all).first(std::min(all.size(), mostLinks));
    }

    /// In the later graph, directly or through a conversion.
    bool feeds(int source, int reader) const
    {
        const auto reads = [&](const Operand& operand) { return operand.source == source; };
        return source != noIndex && reader != noIndex &&
               std::ranges::any_of(firstOf(m_after[reader].operands), [&](const Operand& operand) {
                   return reads(operand) || (operand.source != noIndex && m_after[operand.source].converts &&
                                             std::ranges::any_of(m_after[operand.source].operands, reads));
               });
    }

    /// How many of the earlier unit's sources, and of its readers, have partners in the same place at the later one.
    std::pair<int, int> sharedNeighbours(int earlier, int later) const
    {
        std::pair<int, int> shared;
        for (const Operand& operand : firstOf(m_before[earlier].operands))
            shared.first += operand.source != noIndex && feeds(m_pairs.laterOf(operand.source), later) ? 1 : 0;
        for (const int reader : firstOf(m_before[earlier].readers))
            shared.second += feeds(later, m_pairs.laterOf(reader)) ? 1 : 0;
        return shared;
    }

    void propose(const Near& earlier, const Near& later)
    {
        const Unit& from = m_before[earlier.unit];
        const Unit& to = m_after[later.unit];
        if (from.family != to.family)
            return;
        const auto mark = [](bool holds, double worth) { return holds ? worth : 0; };
        const auto [sources, readers] = sharedNeighbours(earlier.unit, later.unit);
        // Any operator has a first port, so a later one that agrees says more.
        double score = 1 + sources + readers - earlier.skipped - later.skipped + mark(from.size == to.size, 1) +
                       mark(from.options == to.options, 1) + mark(from.surroundings == to.surroundings, 1) +
                       mark(from.storage == to.storage, 0.25) +
                       mark(earlier.port == later.port, earlier.port > 0 ? 0.75 : 0.5) +
                       mark(shareAName(from, to), 0.75);
        if (std::max(from.weightCount, to.weightCount) < leastTellingWeights)
            score += mark(from.constants == to.constants, 0.5);
        else
            score += (from.weightCount == to.weightCount ? 1 : -1) +
                     6 * likenessOfWeights(m_pairs, earlier.unit, later.unit);
        if (score >= 0)
            m_queue.push({score, earlier.unit, later.unit});
    }

    void proposeAmong(std::vector<Near> earlier, std::vector<Near> later)
    {
        if (earlier.size() * later.size() <= mostWeighed) {
            for (const Near& from : earlier) {
                for (const Near& to : later)
                    propose(from, to);
            }
            return;
        }
        // Equal units at one port face each other first, then equal ones, those of one size, and those of one family.
        for (const int strictness : {3, 2, 1, 0}) {
            const auto keyOf = [strictness](const Outline& outline, const Near& near) {
                const Unit& unit = outline[near.unit];
                return std::tuple(unit.family, strictness > 0 ? unit.weightCount : 0,
                                  strictness > 1 ? unit.constants + unit.options + unit.storage : 0,
                                  strictness > 2 ? near.port : 0);
            };
            std::multimap<decltype(keyOf(m_after, {})), Near> waiting;
            for (const Near& near : later)
                waiting.emplace(keyOf(m_after, near), near);
            std::erase_if(earlier, [&](const Near& near) {
                const auto other = waiting.lower_bound(keyOf(m_before, near));
                if (other == waiting.end() || other->first != keyOf(m_before, near))
                    return false;
                propose(near, waiting.extract(other).mapped());
                return true;
            });
            later.clear();
            for (const auto& [key, near] : waiting)
                later.push_back(near);
            std::ranges::stable_sort(later, {}, &Near::unit);
        }
    }

    void proposeAround(int earlier, int later)
    {
        throwIfCancelled(m_progress.stop);
        for (const bool looksDown : {true, false})
            proposeAmong(nearTo(true, earlier, looksDown), nearTo(false, later, looksDown));
    }

    /// Weights that are alike find each other across any distance.
    void proposeFarApart()
    {
        const auto isWeighted = [](const Unit& unit) { return unit.weightCount >= leastTellingWeights; };
        std::map<std::int64_t, std::vector<Near>> bySize;
        for (const Near& near : freeUnits(false, isWeighted))
            bySize[m_after[near.unit].weightCount].push_back(near);
        for (const Near& from : freeUnits(true, isWeighted)) {
            const std::vector<Near>& others = bySize[m_before[from.unit].weightCount];
            for (const Near& to : others.size() <= mostWeighed ? std::span(others) : std::span<const Near>()) {
                if (likenessOfWeights(m_pairs, from.unit, to.unit) > 0.75)
                    propose(from, to);
            }
        }
    }

    void grow()
    {
        while (!m_queue.empty()) {
            const Candidate best = m_queue.top();
            m_queue.pop();
            if (m_pairs.areFree(best.earlier, best.later)) {
                m_pairs.pair(best.earlier, best.later);
                proposeAround(best.earlier, best.later);
            }
        }
    }

    /// Another operator between the same neighbours is a changed layer, not a removed and an added one.
    void pairReplaced()
    {
        const auto mayBeReplaced = [](const Unit& unit) {
            return unit.kind == DiffPlace::Kind::Layer && !unit.converts;
        };
        for (int reader = 0; reader < m_before.size(); ++reader) {
            const int partner = m_pairs.laterOf(reader);
            for (const Operand& from : partner == noIndex ? std::span<const Operand>() : m_before[reader].operands) {
                const Operand* to = m_after[partner].operandIn(from.slot);
                if (to && from.source != noIndex && to->source != noIndex && m_pairs.areFree(from.source, to->source) &&
                    mayBeReplaced(m_before[from.source]) && mayBeReplaced(m_after[to->source]) &&
                    sharedNeighbours(from.source, to->source).first > 0)
                    m_pairs.pair(from.source, to->source);
            }
        }
    }

    UnitPairs m_pairs;
    const Outline& m_before;
    const Outline& m_after;
    const Progress& m_progress;
    std::priority_queue<Candidate> m_queue;
};

/// How much a pairing leaves to explain.
double costOf(const UnitPairs& pairs)
{
    double cost = pairs.before().size() + pairs.after().size();
    for (int earlier = 0; earlier < pairs.before().size(); ++earlier) {
        const int later = pairs.laterOf(earlier);
        if (later == noIndex)
            continue;
        const Unit& from = pairs.before()[earlier];
        const Unit& to = pairs.after()[later];
        const int changes = (from.family != to.family) + (from.size != to.size) + (from.options != to.options) +
                            (from.storage != to.storage);
        cost += 0.125 * changes + (1 - likenessOfWeights(pairs, earlier, later)) - 2;
        for (const auto& [one, other] : pairs.operandsOf(earlier))
            cost += one && other && !pairs.comeFromTheSame(*one, *other) ? 1 : 0;
    }
    return cost;
}

std::optional<UnitPairs> pairedInOrder(const Outline& before, const Outline& after)
{
    if (!std::ranges::equal(before.units(), after.units(), {}, &Unit::family, &Unit::family))
        return {};
    UnitPairs pairs(before, after);
    for (int unit = 0; unit < before.size(); ++unit)
        pairs.pair(unit, unit);
    pairs.settle();
    return pairs;
}

} // namespace

UnitPairs pairUnits(const Outline& before, const Outline& after, const Progress& progress)
{
    constexpr double clearGain = 0.1;
    std::optional<UnitPairs> inOrder = pairedInOrder(before, after);
    if (inOrder && costOf(*inOrder) == 0)
        return std::move(*inOrder);

    Grower byName(before, after, progress);
    byName.pairNamesakes();
    UnitPairs best = byName.finish();
    double least = costOf(best);
    for (const std::optional<UnitPairs>& other : {std::optional(Grower(before, after, progress).finish()), inOrder}) {
        if (const double cost = other ? costOf(*other) : least; cost < least - clearGain) {
            best = *other;
            least = cost;
        }
    }
    return best;
}

} // namespace layerscope::diff
