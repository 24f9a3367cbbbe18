#include "engine/kernels/parallel.h"
#include "engine/precision/calibration.h"
#include "engine/precision/masks.h"
#include "engine/precision/pass_runner.h"
#include "engine/precision/roles.h"
#include "engine/repair/remedies/remedies.h"

#include <algorithm>
#include <ranges>

namespace layerscope {
namespace {

/// A range is a misfit if values pass it by this share of its width, or if it is this many times too wide.
constexpr double toleratedExcess = 0.1;
constexpr double toleratedWidth = 2;
/// Histograms are of no more inputs than this.
constexpr std::size_t mostCounted = 32;

/// The model's input whose values the group holds, or `noIndex`.
int inputOf(const Graph& graph, const ScaleGroup& group)
{
    for (const int tensor : group.tensors) {
        const int source = sourceThrough(graph, tensor, {OpKind::Quantize, OpKind::QuantizeStep});
        if (std::ranges::count(graph.inputs, source) > 0)
            return source;
    }
    return noIndex;
}

bool holdsMask(const Survey& survey, const ScaleGroup& group)
{
    return std::ranges::any_of(group.tensors, [&](int tensor) { return survey.masked.contains(tensor); });
}

Interval extremesOf(const Survey& survey, const FloatNetwork& network, const ScaleGroup& group)
{
    Interval whole;
    for (const int tensor : group.tensors) {
        const std::span<const ChannelSums> channels = survey.channelsOf(tensor);
        const std::vector<double>* factors = network.factorsOf(survey, tensor);
        for (std::size_t index = 0; index < channels.size(); ++index) {
            const double factor = factors ? (*factors)[index] : 1;
            if (const Interval& seen = channels[index].extremes; !seen.empty())
                whole.include({seen.lowest * factor, seen.highest * factor});
        }
    }
    return holdsMask(survey, group) && !whole.empty() ? withRoomToHide(whole) : whole;
}

/// The fewer the inputs, the further the next one goes past their extremes. Pictures and activations have
/// firm ends.
Interval withHeadroom(const Survey& survey, const ScaleGroup& group, const Interval& seen)
{
    if (const auto picture = survey.pictureRanges.find(inputOf(survey.shipped.graph(), group));
        picture != survey.pictureRanges.end()) {
        Interval range = picture->second;
        range.include(seen);
        return range;
    }
    const double factor = 1 + 1 / static_cast<double>(survey.inputCount);
    Interval range{std::min(seen.lowest, 0.0) * factor, std::max(seen.highest, 0.0) * factor};
    for (const int tensor : group.tensors) {
        const auto limits = survey.limits.find(tensor);
        if (limits == survey.limits.end())
            continue;
        if (static_cast<float>(seen.lowest) >= limits->second.lowest)
            range.lowest = std::max(range.lowest, limits->second.lowest);
        if (static_cast<float>(seen.highest) <= limits->second.highest)
            range.highest = std::min(range.highest, limits->second.highest);
    }
    return range;
}

Tensor scaledBy(const Tensor& value, const std::vector<double>& factors, std::int64_t run)
{
    Tensor scaled = value.clone();
    std::int64_t element = 0;
    for (float& each : scaled.writable<float>())
        each *= static_cast<float>(factors[element++ / run % std::ssize(factors)]);
    return scaled;
}

/// Empty unless the value is float32.
Tensor asEqualized(const Survey& survey, const FloatNetwork& network, int tensor, const Tensor& value)
{
    if (const std::vector<double>* factors = network.factorsOf(survey, tensor))
        return scaledBy(value, *factors, survey.channelGroups[survey.channelGroupOf.at(tensor)].runIn(value.shape()));
    return value.type() == ElementType::Float32 ? value : Tensor::of<float>({0}, {});
}

/// Both by scale group.
std::map<std::size_t, RangeChooser> countValues(const Survey& survey, const FloatNetwork& network,
                                                const std::map<std::size_t, Interval>& extremes,
                                                const std::stop_token& stop)
{
    std::map<std::size_t, RangeChooser> choosers(extremes.begin(), extremes.end());
    PassRunner runner(survey.real, stop);
    for (const Sample& sample : std::span(survey.batch).first(std::min(survey.batch.size(), mostCounted))) {
        const Tensors values = runner.run(sample).values;
        parallelFor(
            survey.shipped.execution.threads, std::ssize(choosers), 1, [&](std::int64_t first, std::int64_t last) {
                for (auto& [group, chooser] :
                     std::ranges::subrange(std::next(choosers.begin(), first), std::next(choosers.begin(), last))) {
                    for (const int tensor : survey.scaleGroups[group].tensors)
                        chooser.add(asEqualized(survey, network, tensor, values[tensor]));
                }
            });
    }
    return choosers;
}

/// The layer that computes the group's values, or the first that reads them if they are the model's input.
int layerOf(const Edits& edits, const ScaleGroup& group)
{
    const TensorInfo& first = edits.graph().tensors[group.tensors.front()];
    const int node = first.producer == noIndex && !first.consumers.empty() ? first.consumers.front() : first.producer;
    return node == noIndex ? noIndex : edits.inlining->layers.of(node).node;
}

} // namespace

bool isIntegerEnd(const Survey& survey, const ScaleGroup& group)
{
    const Graph& graph = survey.shipped.graph();
    return std::ranges::any_of(group.tensors, [&](int tensor) {
        return std::ranges::count(graph.inputs, tensor) + std::ranges::count(graph.outputs, tensor) > 0;
    });
}

bool isMisfit(const Survey& survey, const ScaleGroup& group)
{
    const Interval seen = extremesOf(survey, {}, group);
    if (seen.reach() == 0)
        return false;
    const Interval held = survey.shipped.storage[group.tensors.front()].range();
    Interval needed = withHeadroom(survey, group, seen);
    needed.include(group.constants);
    const double neededWidth = group.symmetry == Symmetry::Asymmetric ? needed.width() : 2 * needed.reach();
    return std::max(held.lowest - seen.lowest, seen.highest - held.highest) > toleratedExcess * held.width() ||
           (!survey.hasState && held.width() > toleratedWidth * neededWidth);
}

std::set<int> fitRanges(const Survey& survey, const FloatNetwork& network, RangeFit fit, bool changesIoScales,
                        Edits& edits, const std::stop_token& stop)
{
    std::map<std::size_t, Interval> ranges;
    std::map<std::size_t, Interval> toNarrow;
    for (std::size_t index = 0; index < survey.scaleGroups.size(); ++index) {
        const ScaleGroup& group = survey.scaleGroups[index];
        const Interval seen = extremesOf(survey, network, group);
        const bool isEnd = isIntegerEnd(survey, group);
        if (!group.pinnedBecause.empty() || seen.reach() == 0 || (isEnd && !changesIoScales))
            continue;
        const bool isInput = inputOf(edits.graph(), group) != noIndex;
        const bool isEqualized =
            std::ranges::any_of(group.tensors, [&](int tensor) { return network.factorsOf(survey, tensor); });
        const bool fitsAll = fit > RangeFit::Misfits && !survey.hasState && !isEnd && !isInput;
        if (!isEqualized && !fitsAll && (fit == RangeFit::None || !isMisfit(survey, group)))
            continue;
        ranges[index] = withHeadroom(survey, group, seen);
        if (survey.hasState)
            ranges[index].include(survey.shipped.storage[group.tensors.front()].range());
        if (fitsAll && fit > RangeFit::Extremes && !holdsMask(survey, group))
            toNarrow[index] = seen;
    }
    if (!toNarrow.empty()) {
        for (const auto& [index, chooser] : countValues(survey, network, toNarrow, stop)) {
            const ScaleGroup& group = survey.scaleGroups[index];
            ranges[index] = fit == RangeFit::Percentile
                                ? chooser.byPercentile()
                                : chooser.byLeastSquares(edits.storage[group.tensors.front()].type, group.symmetry);
        }
    }

    std::set<int> changed;
    for (const auto& [index, range] : ranges) {
        const ScaleGroup& group = survey.scaleGroups[index];
        setRange(edits, group, range);
        if (edits.storage[group.tensors.front()] != survey.shipped.storage[group.tensors.front()])
            changed.insert(layerOf(edits, group));
    }
    changed.erase(noIndex);
    return changed;
}

} // namespace layerscope
