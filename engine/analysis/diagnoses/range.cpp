#include "engine/analysis/diagnoses/diagnoses.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace layerscope {
namespace {

/// A range this many times as wide as the values wastes a bit and a half.
constexpr double wastefulFactor = 3;
/// One input may well need only a third of a calibrated range, or half as much again. These are past such chance.
constexpr double plainlyTooWide = 6;
constexpr double plainlyTooNarrow = 2;

Interval neededRange(const Accused& accused)
{
    const Study& study = accused.examination.study;
    Interval needed{0, 0};
    for (const int tensor : tensorsSharingScale(study.subject, study.layers, accused.measured)) {
        const auto& ranges = accused.examination.baseline.ranges;
        if (const auto range = ranges.find(tensor); range != ranges.end())
            needed.include(range->second);
    }
    return needed;
}

std::string_view inputsWord(const Accused& accused)
{
    return accused.examination.tally.inputsUsed > 1 ? "these" : "this one";
}

} // namespace

std::optional<Finding> explainClipping(const Accused& accused)
{
    const RowTally& tally = accused.tally;
    if (!accused.storage.hasSteps() || tally.clippingNoise <= tally.roundingNoise)
        return {};
    const Interval range = accused.storage.range();
    const bool isAtTop = tally.extremes.highest - range.highest >= range.lowest - tally.extremes.lowest;
    const double share = static_cast<double>(tally.clipped) / static_cast<double>(sumOf(tally.own).count);
    Finding finding = accused.finding("clipping", Evidence::Histogram, Change::Recalibrate);
    if (neededRange(accused).width() >= plainlyTooNarrow * range.width())
        finding.severity = Severity::Warning;
    finding.title = fmt::format("{} clips {} of its values", accused.number(), percentText(share));
    finding.message =
        fmt::format("Its range {} at {:.3g}, but the reference reaches {:.3g}.", isAtTop ? "ends" : "starts",
                    isAtTop ? range.highest : range.lowest, isAtTop ? tally.extremes.highest : tally.extremes.lowest);
    finding.remedy = fmt::format("Calibrate on inputs like {}, so that the range covers {}.", inputsWord(accused),
                                 intervalText(neededRange(accused)));
    return finding;
}

std::optional<Finding> explainCoarseScale(const Accused& accused)
{
    const Interval needed = neededRange(accused);
    const Interval range = accused.storage.range();
    if (!accused.storage.hasSteps() || range.width() < wastefulFactor * needed.width())
        return {};
    const std::vector<bool>& levels = accused.tally.isLevelUsed;
    Finding finding = accused.finding("coarse-scale", Evidence::Histogram, Change::Recalibrate);
    if (range.width() >= plainlyTooWide * needed.width())
        finding.severity = Severity::Warning;
    finding.title =
        fmt::format("{} uses {} of {} levels", accused.number(), std::ranges::count(levels, true), levels.size());
    finding.message =
        fmt::format("Its range is {}, but the reference stays within {}, so a step is as large as {:.3g}.",
                    intervalText(range), intervalText(needed), accused.storage.quantization->scale());
    finding.remedy = fmt::format("Calibrate without the outliers that widened the range, or on inputs like {}.",
                                 inputsWord(accused));
    return finding;
}

std::optional<Finding> explainRounding(const Accused& accused)
{
    const Storage& storage = accused.storage;
    const bool canWiden = storage.hasSteps() && bitsOf(storage.type) < 16;
    Finding finding = accused.finding("precision", Evidence::Channels, canWiden ? Change::Int16 : Change::Float);
    finding.title = fmt::format("{} needs more precision", accused.number());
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
