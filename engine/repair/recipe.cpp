#include "engine/repair/recipe.h"

#include "engine/shipping/shipping.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>

namespace layerscope {
namespace {

/// Past this, a 32-bit bias leaves the sum too little room, and some runtimes refuse the model.
constexpr double crowdedBias = 0x1.8p30;

bool hasCrowdedBias(const SurveyedProduct& product)
{
    const Tensor& bias = product.stored.bias;
    return bias.type() == ElementType::Int32 &&
           std::ranges::any_of(bias.values<std::int32_t>(), [](double code) { return std::abs(code) > crowdedBias; });
}

FloatNetwork networkOf(const Survey& survey, const Recipe& recipe)
{
    FloatNetwork network{.perChannel = recipe.perChannel};
    for (const auto& [node, product] : survey.products) {
        network.weights[node] = product.real;
        if (product.meanInput)
            network.meanSums[node] = product.meanSums;
        if (product.rules.isPerChannel)
            network.perChannel.insert(node);
    }
    return network;
}

struct RoundedWeights {
    /// Those that changed for no other reason than to be rounded again.
    std::set<int> requantized;
    std::set<int> withOffsets;
    std::set<int> narrowed;
};

/// `reshaped` are the products whose float weights are no longer the surveyed ones.
RoundedWeights setWeights(const Survey& survey, const Recipe& recipe, const FloatNetwork& network,
                          const std::set<int>& reshaped, Edits& edits)
{
    RoundedWeights rounded;
    for (const auto& [node, product] : survey.products) {
        Weights weights = network.weights.at(node);
        const bool isPerChannel = network.perChannel.contains(node);
        const bool mayOffset = recipe.offsetsRounding && product.isOriginal && !isPerChannel;
        bool isNew = reshaped.contains(node) || recipe.perChannel.contains(node) || product.rules.saturates;
        if (product.rules.saturates)
            rounded.narrowed.insert(node);
        const bool isCrowded = hasCrowdedBias(product);
        weights.values = isNew || mayOffset || (product.isOriginal && (recipe.requantizes || isCrowded))
                             ? weightCodes(weights.values, product.rules, isPerChannel)
                             : product.stored.values;
        if (const Tensor codes = mayOffset ? roundedWithOffsets(survey, network, node, weights.values) : weights.values;
            codes != weights.values) {
            weights.values = codes;
            rounded.withOffsets.insert(node);
            isNew = true;
        }
        if (!isNew && (isCrowded || weights.values != product.stored.values))
            rounded.requantized.insert(node);
        const bool isCorrected = recipe.correctsBiases && network.meanSums.contains(node);
        if (!isCorrected && !product.stored.bias && weights.bias && extremesOf(weights.bias).reach() == 0)
            weights.bias = {};
        if (isNew || isCorrected || rounded.requantized.contains(node))
            edits.setWeights(node, std::move(weights));
    }
    return rounded;
}

std::string describe(Remedy remedy, const std::string& layers, RangeFit fit)
{
    switch (remedy) {
    case Remedy::Quantize: return fmt::format("Quantized {}.", layers);
    case Remedy::Ranges:
        return fmt::format("Fitted the output range of {} again, {}.", layers,
                           fit == RangeFit::Percentile   ? "leaving out the rarest values"
                           : fit == RangeFit::LeastError ? "for the least error"
                                                         : "to the least and greatest values");
    case Remedy::Masks:
        return fmt::format("Kept the mask's constant out of the range of {}, where it now saturates.", layers);
    case Remedy::Smooth: return fmt::format("Moved the outliers of their input into the weights of {}.", layers);
    case Remedy::Requantize: return fmt::format("Rounded the weights and biases of {} again.", layers);
    case Remedy::SevenBits:
        return fmt::format("Kept the weights of {} to 7 bits, so that no pair of products saturates.", layers);
    case Remedy::PerChannel: return fmt::format("Gave the weights of {} a scale for each channel.", layers);
    case Remedy::ConstantChannels: return fmt::format("Moved channels that never vary into the bias of {}.", layers);
    case Remedy::Equalize: return fmt::format("Equalized the channels of {}.", layers);
    case Remedy::Rounding:
        return fmt::format("Rounded the weights of {} so that their errors offset each other.", layers);
    case Remedy::BiasCorrection: return fmt::format("Corrected the bias of {}.", layers);
    case Remedy::Int16: return fmt::format("Raised {} to 16 bits.", layers);
    case Remedy::Float: return fmt::format("Raised {} to float.", layers);
    }
    return {};
}

} // namespace

RepairedModel unrepaired(const Survey& survey)
{
    return {.model = std::make_shared<const Model>(survey.shipped.inlining->source),
            .floatWeights = networkOf(survey, {}).weights};
}

Recipe fullRecipe(const Survey& survey)
{
    Recipe recipe{.ranges = RangeFit::Extremes,
                  .changesIoScales = true,
                  .requantizes = true,
                  .movesConstants = !survey.hasState,
                  .equalizes = !survey.hasState,
                  .offsetsRounding = !survey.hasState,
                  .correctsBiases = !survey.hasState};
    for (const auto& [node, product] : survey.products) {
        if (product.isOriginal && product.rules.mayBePerChannel && !product.rules.isPerChannel)
            recipe.perChannel.insert(node);
    }
    return recipe;
}

RepairedModel follow(const Recipe& recipe, const Survey& survey, const std::stop_token& stop)
{
    const std::set<int> none;
    FloatNetwork network = networkOf(survey, recipe);
    const std::set<int> moved = recipe.movesConstants ? moveConstantChannels(survey, network) : none;
    const std::set<int> equalized = recipe.equalizes ? equalize(survey, network) : none;
    std::set<int> reshaped = moved;
    reshaped.insert(equalized.begin(), equalized.end());

    Edits edits = survey.shipped;
    std::set<int> fitted = fitRanges(survey, network, recipe.ranges, recipe.changesIoScales, edits, stop);
    std::set<int> unmasked;
    for (const int tensor : survey.masked)
        unmasked.insert(fitted.extract(edits.inlining->layers.of(edits.graph().tensors[tensor].producer).node));
    const RoundedWeights rounded = setWeights(survey, recipe, network, reshaped, edits);
    const std::set<int> corrected = recipe.correctsBiases ? correctBiases(survey, network, edits, stop) : none;

    RepairedModel made{recipe, shippedModel(edits), {}, std::move(network.weights)};
    for (const auto& [remedy, nodes] : {std::pair(Remedy::ConstantChannels, &moved),
                                        {Remedy::Equalize, &equalized},
                                        {Remedy::Masks, &unmasked},
                                        {Remedy::Ranges, &fitted},
                                        {Remedy::PerChannel, &recipe.perChannel},
                                        {Remedy::Requantize, &rounded.requantized},
                                        {Remedy::SevenBits, &rounded.narrowed},
                                        {Remedy::Rounding, &rounded.withOffsets},
                                        {Remedy::BiasCorrection, &corrected}}) {
        if (!nodes->empty())
            made.changes.push_back(changeOf(remedy, *nodes, recipe.ranges));
    }
    for (const auto& [group, factors] : network.factors)
        std::ranges::copy(survey.channelGroups[group].tensors, std::inserter(made.equalized, made.equalized.end()));
    made.recipe.movesConstants = !moved.empty();
    made.recipe.equalizes = !equalized.empty();
    // It may find work once the scales for each channel are dropped.
    made.recipe.offsetsRounding &= !recipe.perChannel.empty() || !rounded.withOffsets.empty();
    made.recipe.correctsBiases = !corrected.empty();
    made.recipe.changesIoScales &= std::ranges::any_of(survey.scaleGroups, [&](const ScaleGroup& group) {
        return group.pinnedBecause.empty() && isIntegerEnd(survey, group) && isMisfit(survey, group);
    });
    made.recipe.requantizes &=
        std::ranges::any_of(survey.products, [](const auto& one) { return one.second.isOriginal; });
    return made;
}

RepairChange changeOf(Remedy remedy, std::vector<NodeId> nodes, RangeFit fit)
{
    std::string description = describe(remedy, plural(std::ssize(nodes), "layer"), fit);
    return {remedy, std::move(nodes), std::move(description)};
}

RepairChange changeOf(Remedy remedy, const std::set<int>& nodes, RangeFit fit)
{
    std::vector<NodeId> ids;
    for (const int node : nodes)
        ids.push_back({0, node});
    return changeOf(remedy, std::move(ids), fit);
}

} // namespace layerscope
