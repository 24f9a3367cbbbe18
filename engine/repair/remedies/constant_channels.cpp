#include "engine/repair/remedies/remedies.h"

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

/// A channel that varies by less than this share of its tensor's reach is constant.
constexpr double stillShare = 1e-6;

/// With `onlyZeros`, a constant other than 0 does not count.
std::vector<bool> findConstantChannels(std::span<const ChannelSums> sums, std::size_t channels, bool onlyZeros)
{
    std::vector<bool> isConstant(channels);
    Interval whole;
    for (const ChannelSums& channel : sums)
        whole.include(channel.extremes);
    for (std::size_t index = 0; sums.size() == channels && index < channels; ++index) {
        const Interval& channel = sums[index].extremes;
        isConstant[index] = (onlyZeros ? channel.reach() : channel.width()) <= stillShare * whole.reach();
    }
    return isConstant;
}

/// No value if there is nothing to zero.
Tensor withoutIdleWeights(const Survey& survey, int node, bool isPerChannel)
{
    const SurveyedProduct& product = survey.products.at(node);
    const WeightLayout& layout = *product.layout;
    // At the border a window sees padding in place of the constant, which no bias can stand for.
    const bool hasWindow = elementCount(survey.shipped.shadow->main().nodes[node].facts.window.kernel) > 1;
    const std::vector<bool> isStillInput =
        findConstantChannels(survey.channelsOf(product.input), layout.inputs(), hasWindow);
    const std::vector<bool> isStillOutput =
        findConstantChannels(survey.channelsOf(product.output), layout.outputs(), false);

    const std::span<const float> weights = product.real.values.values<float>();
    std::vector<float> busyReaches(layout.outputs());
    std::vector<float> reaches(layout.outputs());
    layout.forEach([&](std::int64_t element, std::int64_t output, std::int64_t input) {
        const float size = std::abs(weights[element]);
        reaches[output] = std::max(reaches[output], size);
        if (!isStillInput[input] && !isStillOutput[output])
            busyReaches[output] = std::max(busyReaches[output], size);
    });
    if (!isPerChannel)
        std::ranges::fill(busyReaches, std::ranges::max(busyReaches));

    // Smaller weights do no harm, and stay for the rare input that wakes the channel.
    Tensor kept;
    layout.forEach([&](std::int64_t element, std::int64_t output, std::int64_t input) {
        const float busy = busyReaches[output];
        const bool setsTheScale =
            isStillOutput[output] ? reaches[output] > busy : isStillInput[input] && std::abs(weights[element]) > busy;
        if (busy == 0 || !setsTheScale)
            return;
        if (!kept)
            kept = product.real.values.clone();
        kept.writable<float>()[element] = 0;
    });
    return kept;
}

} // namespace

std::set<int> moveConstantChannels(const Survey& survey, FloatNetwork& network)
{
    std::set<int> changed;
    for (const auto& [node, product] : survey.products) {
        if (!product.layout || !product.meanInput || !product.isOriginal)
            continue;
        const Tensor kept = withoutIdleWeights(survey, node, network.perChannel.contains(node));
        if (!kept)
            continue;
        const std::vector<double> left = survey.meanProducts->of(node, kept, product.meanInput);
        Weights& weights = network.weights.at(node);
        weights.values = kept;
        weights.bias = weights.bias.clone();
        std::ranges::transform(product.meanSums, left, weights.bias.writable<float>().begin(),
                               [](double wanted, double given) { return static_cast<float>(wanted - given); });
        changed.insert(node);
    }
    return changed;
}

} // namespace layerscope
