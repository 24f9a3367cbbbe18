#include "engine/diagnose/diagnoses.h"
#include "engine/diagnose/thresholds.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace layerscope {
namespace {

Interval neededRange(const SuspectLayer& blamed)
{
    const ComparisonPlan& plan = blamed.measurements.plan;
    Interval needed{0, 0};
    for (const int tensor : tensorsSharingScale(plan.subject, plan.layers, blamed.measured)) {
        const auto& ranges = blamed.measurements.basis.ranges;
        if (const auto range = ranges.find(tensor); range != ranges.end())
            needed.include(range->second);
    }
    return needed;
}

std::string_view inputsWord(const SuspectLayer& blamed)
{
    return blamed.measurements.tally.inputsUsed > 1 ? "these" : "this one";
}

} // namespace

std::optional<Finding> explainClipping(const SuspectLayer& blamed)
{
    const RowTally& tally = blamed.tally;
    if (!blamed.storage.hasSteps() || tally.clippingNoise <= tally.roundingNoise)
        return {};
    const Interval range = blamed.storage.range();
    const bool isAtTop = tally.extremes.highest - range.highest >= range.lowest - tally.extremes.lowest;
    const double share = static_cast<double>(tally.clipped) / static_cast<double>(sumOf(tally.own).count);
    Finding finding = blamed.finding("clipping", BestView::Histogram, Change::Recalibrate);
    if (neededRange(blamed).width() >= thresholds::plainlyTooNarrow * range.width())
        finding.severity = Severity::Warning;
    finding.title = fmt::format("{} clips {} of its values", blamed.number(), percentText(share));
    finding.message =
        fmt::format("Its range {} at {:.3g}, but the reference reaches {:.3g}.", isAtTop ? "ends" : "starts",
                    isAtTop ? range.highest : range.lowest, isAtTop ? tally.extremes.highest : tally.extremes.lowest);
    finding.remedy = fmt::format("Calibrate on inputs like {}, so that the range covers {}.", inputsWord(blamed),
                                 intervalText(neededRange(blamed)));
    return finding;
}

std::optional<Finding> explainCoarseScale(const SuspectLayer& blamed)
{
    const Interval needed = neededRange(blamed);
    const Interval range = blamed.storage.range();
    if (!blamed.storage.hasSteps() || range.width() < thresholds::wastefulFactor * needed.width())
        return {};
    const std::vector<bool>& levels = blamed.tally.isLevelUsed;
    Finding finding = blamed.finding("coarse-scale", BestView::Histogram, Change::Recalibrate);
    if (range.width() >= thresholds::plainlyTooWide * needed.width())
        finding.severity = Severity::Warning;
    finding.title =
        fmt::format("{} uses {} of {} levels", blamed.number(), std::ranges::count(levels, true), levels.size());
    finding.message =
        fmt::format("Its range is {}, but the reference stays within {}, so a step is as large as {:.3g}.",
                    intervalText(range), intervalText(needed), blamed.storage.quantization->scale());
    finding.remedy =
        fmt::format("Calibrate without the outliers that widened the range, or on inputs like {}.", inputsWord(blamed));
    return finding;
}

std::optional<Finding> explainRounding(const SuspectLayer& blamed)
{
    const Storage& storage = blamed.storage;
    const bool canWiden = storage.hasSteps() && bitsOf(storage.type) < 16;
    Finding finding = blamed.finding("precision", BestView::Channels, canWiden ? Change::Int16 : Change::Float);
    finding.title = fmt::format("{} needs more precision", blamed.number());
    finding.message = storage.hasSteps()
                          ? fmt::format("Its range, {}, fits its values, but most of them are small beside a step of "
                                        "{:.3g}.",
                                        intervalText(storage.range()), storage.quantization->scale())
                          : "From the same inputs it computes something other than the reference: it rounds inside, or "
                            "its operator differs.";
    finding.remedy = canWiden ? "Give this layer 16 bits." : "Keep this layer in float32.";
    return finding;
}

} // namespace layerscope
