#include "engine/repair/remedies.h"

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

constexpr int sweeps = 12;
/// A channel that takes less of a scale than this counts as taking this much.
constexpr double leastShare = 1e-6;
/// A bias may grow to this many times its tensor's range, which int32 holds with room to spare.
constexpr double largestBias = 100;

using Factors = std::vector<double>;

/// Raises each share to that of its size in the largest.
void includeShares(std::vector<double>& shares, const std::vector<double>& sizes)
{
    const double largest = std::ranges::max(sizes);
    for (std::size_t channel = 0; largest > 0 && channel < shares.size(); ++channel)
        shares[channel] = std::max(shares[channel], sizes[channel] / largest);
}

class Equalizer {
public:
    Equalizer(const Survey& survey, FloatNetwork& network) : m_survey(survey), m_network(network)
    {
        for (const ScaleGroup& group : survey.scaleGroups)
            (group.pinnedBecause.empty() ? m_rounded : m_pinned).insert(group.tensors.begin(), group.tensors.end());
        for (std::size_t index = 0; index < survey.channelGroups.size(); ++index) {
            const ChannelGroup& group = survey.channelGroups[index];
            if (!canScale(group))
                continue;
            Factors& factors = network.factors[index] = Factors(group.channels, 1);
            for (const int node : group.producers)
                sideOf(node).outputFactors = &factors;
            for (const int node : group.readers)
                sideOf(node).inputFactors = &factors;
        }
    }

    void evenOut(const ChannelGroup& group, Factors& factors) const
    {
        const std::vector<double> written = writtenShares(group, factors);
        std::vector<double> read(factors.size(), leastShare);
        for (const int node : group.readers)
            includeReadShares(read, node);
        for (std::size_t channel = 0; channel < factors.size(); ++channel) {
            const Interval allowed = allowedFactors(group, channel);
            factors[channel] = std::clamp(factors[channel] * std::sqrt(read[channel] / written[channel]),
                                          allowed.lowest, allowed.highest);
        }
    }

    std::set<int> scaleWeights()
    {
        std::set<int> changed;
        for (const auto& [node, side] : m_sides) {
            Weights& weights = m_network.weights.at(node);
            weights.values = weights.values.clone();
            const std::span<float> values = weights.values.writable<float>();
            side.layout.forEach([&, &side = side](std::int64_t element, std::int64_t output, std::int64_t input) {
                values[element] = static_cast<float>(values[element] * side.factorOf(output, input));
            });
            if (side.outputFactors && weights.bias) {
                weights.bias = weights.bias.clone();
                std::ranges::transform(weights.bias.values<float>(), *side.outputFactors,
                                       weights.bias.writable<float>().begin(),
                                       [](float bias, double factor) { return static_cast<float>(bias * factor); });
            }
            if (const auto sums = m_network.meanSums.find(node); side.outputFactors && sums != m_network.meanSums.end())
                std::ranges::transform(sums->second, *side.outputFactors, sums->second.begin(), std::multiplies());
            changed.insert(node);
        }
        return changed;
    }

private:
    /// A product beside a group that is scaled.
    struct Side {
        WeightLayout layout;
        /// Outputs × width: the largest weight between two channels, before any factor.
        std::vector<float> reaches;
        const Factors* inputFactors = nullptr;
        const Factors* outputFactors = nullptr;

        double factorOf(std::int64_t output, std::int64_t input) const
        {
            return (outputFactors ? (*outputFactors)[output] : 1) / (inputFactors ? (*inputFactors)[input] : 1);
        }

        /// Calls `visit(output, input, reach)`, with the factors as they stand.
        template <class Visitor>
        void forEachReach(Visitor visit) const
        {
            auto reach = reaches.begin();
            for (std::int64_t output = 0; output < layout.outputs(); ++output) {
                const std::int64_t first = layout.firstInputOf(output);
                for (std::int64_t input = first; input < first + layout.width(); ++input)
                    visit(output, input, *reach++ * factorOf(output, input));
            }
        }

        std::vector<double> rowReaches() const
        {
            std::vector<double> rows(layout.outputs());
            forEachReach([&](auto output, auto, double reach) { rows[output] = std::max(rows[output], reach); });
            return rows;
        }
    };

    bool canScale(const ChannelGroup& group) const
    {
        const auto writesAll = [&](int node) {
            const SurveyedProduct& product = m_survey.products.at(node);
            const bool biasFits =
                !product.real.bias || (product.rules.takesBias && product.real.bias.count() == group.channels);
            return product.layout && product.layout->outputs() == group.channels && biasFits;
        };
        const auto readsAll = [&](int node) { return m_survey.products.at(node).layout.has_value(); };
        const auto isFree = [&](int tensor) {
            const auto limits = m_survey.limits.find(tensor);
            return !m_pinned.contains(tensor) &&
                   (limits == m_survey.limits.end() || (limits->second.lowest <= 0 && limits->second.highest >= 0));
        };
        return group.isClosed && group.channels > 1 && !group.readers.empty() &&
               std::ranges::all_of(group.producers, writesAll) && std::ranges::all_of(group.readers, readsAll) &&
               std::ranges::all_of(group.tensors, isFree);
    }

    Side& sideOf(int node)
    {
        const auto [found, isNew] = m_sides.try_emplace(node, Side{*m_survey.products.at(node).layout});
        Side& side = found->second;
        if (isNew) {
            const WeightLayout& layout = side.layout;
            const std::span<const float> weights = m_network.weights.at(node).values.values<float>();
            side.reaches.resize(layout.outputs() * layout.width());
            layout.forEach([&](std::int64_t element, std::int64_t output, std::int64_t input) {
                float& reach = side.reaches[output * layout.width() + input % layout.width()];
                reach = std::max(reach, std::abs(weights[element]));
            });
        }
        return side;
    }

    /// For each channel, the most that it takes of any scale that grows with it.
    std::vector<double> writtenShares(const ChannelGroup& group, const Factors& factors) const
    {
        std::vector<double> shares(factors.size(), leastShare);
        std::vector<double> sizes(factors.size());
        double reach = 0;
        for (const int tensor : group.tensors) {
            if (!m_rounded.contains(tensor))
                continue;
            std::ranges::transform(m_survey.extremesOf(tensor), factors, sizes.begin(),
                                   [](const Interval& channel, double factor) { return channel.reach() * factor; });
            includeShares(shares, sizes);
            reach = std::max(reach, std::ranges::max(sizes));
        }
        for (const int node : group.producers) {
            if (!m_network.perChannel.contains(node))
                includeShares(shares, m_sides.at(node).rowReaches());
            const Tensor& bias = m_network.weights.at(node).bias;
            for (std::size_t channel = 0; bias && reach > 0 && channel < shares.size(); ++channel) {
                const double size = std::abs(bias.values<float>()[channel]) * factors[channel];
                shares[channel] = std::max(shares[channel], size / (largestBias * reach));
            }
        }
        return shares;
    }

    void includeReadShares(std::vector<double>& shares, int node) const
    {
        const Side& side = m_sides.at(node);
        std::vector<double> scales = side.rowReaches();
        if (!m_network.perChannel.contains(node))
            std::ranges::fill(scales, std::ranges::max(scales));
        side.forEachReach([&](std::int64_t output, std::int64_t input, double reach) {
            if (reach > 0)
                shares[input] = std::max(shares[input], reach / scales[output]);
        });
    }

    /// A channel may grow until it meets an activation's limit. One that meets it already must stay as it is.
    Interval allowedFactors(const ChannelGroup& group, std::size_t channel) const
    {
        Interval allowed{leastShare, 1 / leastShare};
        for (const int tensor : group.tensors) {
            const auto limits = m_survey.limits.find(tensor);
            if (limits == m_survey.limits.end())
                continue;
            const Interval& seen = m_survey.extremesOf(tensor)[channel];
            for (const auto& [limit, value] :
                 {std::pair(limits->second.lowest, seen.lowest), {limits->second.highest, seen.highest}}) {
                if (limit * value <= 0 || std::isinf(limit))
                    continue;
                if (limit / value <= 1)
                    return {1, 1};
                allowed.highest = std::min(allowed.highest, limit / value);
            }
        }
        return allowed;
    }

    const Survey& m_survey;
    FloatNetwork& m_network;
    std::set<int> m_rounded;
    std::set<int> m_pinned;
    std::map<int, Side> m_sides;
};

} // namespace

std::set<int> equalize(const Survey& survey, FloatNetwork& network)
{
    Equalizer equalizer(survey, network);
    for (int sweep = 0; sweep < sweeps; ++sweep) {
        for (auto& [group, factors] : network.factors)
            equalizer.evenOut(survey.channelGroups[group], factors);
    }
    return equalizer.scaleWeights();
}

} // namespace layerscope
