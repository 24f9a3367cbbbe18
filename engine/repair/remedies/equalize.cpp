#include "engine/repair/remedies/remedies.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

namespace layerscope {
namespace {

constexpr int sweeps = 6;
constexpr int stepsInASweep = 50;
/// The largest of many is taken as their norm of this order, which has a slope for all that come near it.
constexpr int squarings = 4;
constexpr double sharpness = 1 << squarings;
constexpr double largestFactor = 1e6;
/// A bias may grow to this many times its tensor's range, which int32 holds with room to spare.
constexpr double largestBias = 100;

using Factors = std::vector<double>;

/// The noise of rounding with one scale for all of a group's channels. The largest channel sets the step, and each
/// channel suffers from it the more, the smaller it is.
struct SharedScale {
    /// By channel, at a factor of 1: the step that it would need alone, and what a squared step costs in it.
    std::vector<double> steps;
    std::vector<double> costs;
    /// The values grow with the factor, as a reader's weights do not.
    bool grows = true;

    /// Adds how much the noise rises and falls with the logarithm of each factor.
    void addSlopes(const Factors& factors, std::vector<double>& rises, std::vector<double>& falls) const
    {
        const auto scaled = [&](std::size_t channel) { return grows ? factors[channel] : 1 / factors[channel]; };
        std::vector<double> pulls(steps.size());
        double step = 0;
        for (std::size_t channel = 0; channel < steps.size(); ++channel)
            step = std::max(step, pulls[channel] = steps[channel] * scaled(channel));
        if (step == 0)
            return;
        double noise = 0;
        double allPulls = 0;
        for (std::size_t channel = 0; channel < steps.size(); ++channel) {
            const double own = costs[channel] * std::pow(step / scaled(channel), 2);
            (grows ? falls : rises)[channel] += own;
            noise += own;
            pulls[channel] /= step;
            for (int done = 0; done < squarings; ++done)
                pulls[channel] *= pulls[channel];
            allPulls += pulls[channel];
        }
        for (std::size_t channel = 0; channel < steps.size(); ++channel)
            (grows ? rises : falls)[channel] += noise * pulls[channel] / allPulls;
    }
};

/// By channel group and channel: what an error there costs. An error counts by the weights that read it, and is taken
/// relative to the whole tensor's variance, so that every layer counts alike.
std::vector<std::vector<double>> errorCosts(const Survey& survey, const FloatNetwork& network)
{
    std::vector<std::vector<double>> costs;
    for (const ChannelGroup& group : survey.channelGroups)
        costs.emplace_back(group.channels, 1);
    for (std::size_t index = costs.size(); index-- > 0;) {
        const ChannelGroup& group = survey.channelGroups[index];
        if (group.producers.empty())
            continue;
        std::vector<double> found(group.channels, group.isClosed ? 0 : 1);
        for (const int node : group.isClosed ? group.readers : std::vector<int>()) {
            const SurveyedProduct& reader = survey.products.at(node);
            const std::span<const ChannelSums> results = survey.channelsOf(reader.output);
            if (!reader.layout || std::ssize(results) != reader.layout->outputs() || results.size() == 1)
                continue;
            const std::vector<double>& later = costs[survey.channelGroupOf.at(reader.output)];
            const std::span<const float> weights = network.weights.at(node).values.values<float>();
            reader.layout->forEach([&](std::int64_t element, std::int64_t output, std::int64_t input) {
                found[input] += later[output] * results[output].activeShare() * weights[element] * weights[element];
            });
        }
        const std::span<const ChannelSums> sums = survey.channelsOf(survey.products.at(group.producers.front()).output);
        double whole = 0;
        for (std::size_t channel = 0; sums.size() == found.size() && channel < sums.size(); ++channel)
            whole += found[channel] * sums[channel].variance();
        for (std::size_t channel = 0; whole > 0 && channel < found.size(); ++channel)
            costs[index][channel] = found[channel] / whole;
    }
    return costs;
}

class Equalizer {
public:
    Equalizer(const Survey& survey, FloatNetwork& network)
        : m_survey(survey), m_network(network), m_costs(errorCosts(survey, network))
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

    /// Moves the group's factors towards the least noise, with those of the others as they stand.
    void evenOut(std::size_t index, Factors& factors) const
    {
        const ChannelGroup& group = m_survey.channelGroups[index];
        const std::vector<SharedScale> scales = sharedScalesOf(index);
        const std::vector<Interval> allowed = allowedFactors(group);
        for (int step = 0; step < stepsInASweep; ++step) {
            std::vector<double> rises(factors.size(), std::numeric_limits<float>::min());
            std::vector<double> falls = rises;
            for (const SharedScale& scale : scales)
                scale.addSlopes(factors, rises, falls);
            for (std::size_t channel = 0; channel < factors.size(); ++channel) {
                const double change = std::pow(falls[channel] / rises[channel], 1 / (2 * sharpness));
                factors[channel] = std::clamp(factors[channel] * std::clamp(change, 0.5, 2.0), allowed[channel].lowest,
                                              allowed[channel].highest);
            }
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
        const auto isKnown = [&](int node) {
            const SurveyedProduct& product = m_survey.products.at(node);
            return product.layout && m_survey.channelGroupOf.contains(product.output) &&
                   std::ssize(m_survey.channelsOf(product.output)) == product.layout->outputs() &&
                   std::ssize(m_survey.channelsOf(product.input)) == product.layout->inputs();
        };
        const auto writesAll = [&](int node) {
            const SurveyedProduct& product = m_survey.products.at(node);
            const bool biasFits =
                !product.real.bias || (product.rules.takesBias && product.real.bias.count() == group.channels);
            return isKnown(node) && product.layout->outputs() == group.channels && biasFits;
        };
        const auto isFree = [&](int tensor) {
            const auto limits = m_survey.limits.find(tensor);
            return !m_pinned.contains(tensor) &&
                   (limits == m_survey.limits.end() || (limits->second.lowest <= 0 && limits->second.highest >= 0));
        };
        return group.isClosed && group.channels > 1 && !group.readers.empty() &&
               std::ranges::all_of(group.producers, writesAll) && std::ranges::all_of(group.readers, isKnown) &&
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

    std::vector<SharedScale> sharedScalesOf(std::size_t index) const
    {
        const ChannelGroup& group = m_survey.channelGroups[index];
        std::vector<SharedScale> scales;
        for (const int tensor : group.tensors) {
            if (!m_rounded.contains(tensor))
                continue;
            const Storage& storage = m_survey.shipped.storage[tensor];
            const double codes = storage.range().reach() / storage.quantization->scale();
            SharedScale& scale = scales.emplace_back();
            for (const ChannelSums& channel : m_survey.channelsOf(tensor)) {
                scale.costs.push_back(m_costs[index][scale.steps.size()] * channel.activeShare());
                scale.steps.push_back(channel.extremes.reach() / codes);
            }
        }
        for (const int node : group.producers) {
            if (!m_network.perChannel.contains(node))
                scales.push_back(scaleOfWeights(node, true));
        }
        for (const int node : group.readers) {
            if (!m_network.perChannel.contains(node) || m_sides.at(node).layout.width() > 1)
                scales.push_back(scaleOfWeights(node, false));
        }
        return scales;
    }

    /// By the product's outputs, or else by its inputs. Bias correction takes away the mean of a weight's error, so
    /// only the input's variance counts.
    SharedScale scaleOfWeights(int node, bool byOutputs) const
    {
        const SurveyedProduct& product = m_survey.products.at(node);
        const Side& side = m_sides.at(node);
        const std::span<const ChannelSums> data = m_survey.channelsOf(product.input);
        const std::span<const ChannelSums> results = m_survey.channelsOf(product.output);
        const std::vector<double>& costs = m_costs[m_survey.channelGroupOf.at(product.output)];
        const Factors& own = byOutputs ? *side.outputFactors : *side.inputFactors;
        const auto codes = static_cast<double>(1 << (bitsOf(product.rules.type) - 1));
        const double taps = static_cast<double>(product.real.values.count()) / static_cast<double>(side.reaches.size());

        // With a scale for each output, a weight competes only with its own row.
        std::vector<double> rows = side.rowReaches();
        if (!m_network.perChannel.contains(node))
            std::ranges::fill(rows, 1);
        SharedScale scale{std::vector<double>(own.size()), std::vector<double>(own.size()), byOutputs};
        side.forEachReach([&](std::int64_t output, std::int64_t input, double reach) {
            if (rows[output] == 0)
                return;
            const std::int64_t channel = byOutputs ? output : input;
            const double undone = byOutputs ? 1 / own[channel] : own[channel];
            const double unit = rows[output] / (side.factorOf(output, input) * undone);
            scale.steps[channel] = std::max(scale.steps[channel], reach * undone / (rows[output] * codes));
            scale.costs[channel] +=
                taps * data[input].variance() * costs[output] * results[output].activeShare() * unit * unit;
        });
        return scale;
    }

    /// A channel may grow until it meets an activation's limit. One that meets it already must stay as it is.
    std::vector<Interval> allowedFactors(const ChannelGroup& group) const
    {
        std::vector<Interval> allowed(group.channels, {1 / largestFactor, largestFactor});
        const auto limit = [&](std::size_t channel, double value, double end) {
            if (value * end > 0)
                allowed[channel] = {end / value <= 1 ? 1 : allowed[channel].lowest,
                                    std::clamp(end / value, 1.0, allowed[channel].highest)};
        };
        for (const int tensor : group.tensors) {
            const auto limits = m_survey.limits.find(tensor);
            for (std::size_t channel = 0; limits != m_survey.limits.end() && channel < allowed.size(); ++channel) {
                const Interval& seen = m_survey.channelsOf(tensor)[channel].extremes;
                limit(channel, seen.lowest, limits->second.lowest);
                limit(channel, seen.highest, limits->second.highest);
            }
        }
        for (const int node : group.producers) {
            Interval whole;
            for (const ChannelSums& channel : m_survey.channelsOf(m_survey.products.at(node).output))
                whole.include(channel.extremes);
            const Tensor& bias = m_network.weights.at(node).bias;
            for (std::size_t channel = 0; bias && whole.reach() > 0 && channel < allowed.size(); ++channel) {
                const double room = largestBias * whole.reach() / std::abs(bias.values<float>()[channel]);
                allowed[channel].highest = std::clamp(room, 1.0, allowed[channel].highest);
            }
        }
        return allowed;
    }

    const Survey& m_survey;
    FloatNetwork& m_network;
    std::vector<std::vector<double>> m_costs;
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
            equalizer.evenOut(group, factors);
    }
    return equalizer.scaleWeights();
}

} // namespace layerscope
