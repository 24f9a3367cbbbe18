#include "engine/analysis/diagnoses/diagnoses.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

namespace layerscope {
namespace {

/// Converters saturate through float32, which lands a little inside the limit.
constexpr std::int64_t nearLimit = std::numeric_limits<std::int32_t>::max() - 256;

std::vector<std::size_t> saturatedChannels(const Tensor& bias)
{
    std::vector<std::size_t> channels;
    if (bias.type() != ElementType::Int32)
        return channels;
    const std::span<const std::int32_t> codes = bias.values<std::int32_t>();
    for (std::size_t channel = 0; channel < codes.size(); ++channel) {
        if (std::abs(std::int64_t{codes[channel]}) >= nearLimit)
            channels.push_back(channel);
    }
    return channels;
}

Tensor storedBias(const Examination& examination, int node)
{
    const std::optional<Weights> stored = examination.storedWeightsOf(node);
    return stored ? stored->bias : Tensor();
}

constexpr std::string_view remedy =
    "Nearly zero weights made the bias scale tiny. Convert again with a floor under the weight scales.";

} // namespace

Findings checkBiasOverflow(const Examination& examination, const Progress& /*progress*/)
{
    Findings findings;
    for (const Layer& layer : examination.study.layers.all) {
        const std::vector<std::size_t> channels = saturatedChannels(storedBias(examination, layer.node));
        if (channels.empty())
            continue;
        const bool isMeasured = examination.baseline.floatWeights.contains(layer.node);
        findings.push_back(
            {.severity = Severity::Warning,
             .kind = "bias-overflow",
             .node = layer.node,
             .title = fmt::format("{} has a bias at the int32 limit", examination.study.numberOf(layer.node)),
             .message = fmt::format("The bias of {} is at the limit of int32, so it was cut off in conversion. {}",
                                    channelsText(channels),
                                    isMeasured ? "No serious damage from it was measured."
                                               : "Only a float twin can show whether that does damage."),
             .remedy = std::string(remedy),
             .evidence = Evidence::Channels});
    }
    return findings;
}

std::optional<Finding> explainBiasOverflow(const Accused& accused)
{
    const Examination& examination = accused.examination;
    const std::vector<std::size_t> channels = saturatedChannels(storedBias(examination, accused.node));
    const PartSums& own = accused.tally.own;
    if (channels.empty() || !accused.weightsAreToBlame())
        return {};
    double noise = 0;
    for (const std::size_t channel : channels)
        noise += channel < own.size() ? own[channel].noise : 0;
    if (own.size() > 1 && noise < sumOf(own).noise / 2)
        return {};

    Finding finding = accused.finding("bias-overflow", Evidence::Channels, Change::Requantize);
    finding.severity = Severity::Warning;
    finding.title = fmt::format("The bias of {} overflowed int32", accused.number());
    finding.message = fmt::format("The bias of {} is at the limit of int32.", channelsText(channels));
    finding.remedy = remedy;
    const auto original = examination.baseline.floatWeights.find(accused.node);
    if (original != examination.baseline.floatWeights.end() && original->second.bias) {
        const Tensor bias = examination.realWeightsOf(accused.node)->bias;
        const auto first = static_cast<std::int64_t>(channels.front());
        finding.message += fmt::format(" In channel {} it stands for {:.3g}, where the reference has {:.3g}.", first,
                                       realValueAt(bias, first), realValueAt(original->second.bias, first));
    }
    return finding;
}

} // namespace layerscope
