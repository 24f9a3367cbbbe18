#include "engine/preprocessing/weighing.h"

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

/// A candidate that costs this much more than the best is ruled out.
constexpr double margin = 4;

/// In published networks, the first feature map's spread is near 2 to the power of this, give or take a bit.
constexpr double usualSpreadBits = -0.8;
constexpr double spreadToleranceBits = 0.8;
constexpr double mostSpreadCost = 6;
constexpr double unevennessCost = 20;
/// Both hold for networks with batch normalization, which shallow ones often lack.
constexpr double trustedDepth = 20;
/// Pixels from 0 to 255 for a model that takes 0 to 1, or the reverse, are 6 to 8 bits off.
constexpr double otherScaleBits = 4.2;
constexpr double otherScaleCost = 30;
constexpr double plainlyMoreUneven = 0.03;
constexpr double plainlyMoreSaturated = 0.04;
/// The spread is corrected for pictures whose pixels vary less than this.
constexpr double usualContrast = 60;

constexpr double unfilledRangeCost = 8;
/// Calibration on random numbers gives 0 to 1 too, so that range proves less.
constexpr double unfilledUnitRangeCost = 4.25;
constexpr double clippingCost = 7;
constexpr double excessBitCost = 10;
constexpr double shortfallBitCost = 6;
constexpr double wrongClassCost = 3;

double deviationOf(const Candidate& candidate)
{
    return std::abs(candidate.form.normalization.deviation.front());
}

void weighResponses(std::vector<Candidate>& candidates, double contrast)
{
    // The first layer is linear until it saturates, so the largest gain is the true one.
    double gain = 0;
    for (const Candidate& candidate : candidates)
        gain = std::max(gain, candidate.response.spread * deviationOf(candidate));
    if (!(gain > 0) || contrast < 1)
        return;
    gain *= std::max(usualContrast / contrast, 1.0);
    const auto bitsOff = [&](const Candidate& candidate) {
        return std::abs(std::log2(gain / deviationOf(candidate)) - usualSpreadBits);
    };
    const auto isWorse = [&](const Response& response, const Candidate& other) {
        return bitsOff(other) < otherScaleBits && other.response.isFinite &&
               (response.unevenness > other.response.unevenness + plainlyMoreUneven ||
                response.saturatedShare > other.response.saturatedShare + plainlyMoreSaturated);
    };
    for (Candidate& candidate : candidates) {
        const Response& response = candidate.response;
        const double trust = std::min(static_cast<double>(response.depth) / trustedDepth, 1.0);
        const double spreadCost = std::min(std::pow(bitsOff(candidate) / spreadToleranceBits, 2) / 2, mostSpreadCost);
        candidate.cost += trust * (spreadCost + unevennessCost * response.unevenness);
        // Some networks do work with large values, so a second sign is needed.
        const bool isOfOtherScale =
            bitsOff(candidate) >= otherScaleBits &&
            std::ranges::any_of(candidates, [&](const Candidate& other) { return isWorse(response, other); });
        candidate.cost += (isOfOtherScale ? otherScaleCost : 0) + (response.isFinite ? 0 : 2 * otherScaleCost);
    }
}

void weighRanges(std::vector<Candidate>& candidates, const std::optional<CalibratedInput>& calibrated)
{
    const auto fills = [&](const Candidate& candidate) {
        return calibrated && !candidate.isFromRange && calibrated->isFilledBy(candidate.form.normalization);
    };
    std::optional<double> leastShortfall;
    for (const Candidate& candidate : candidates) {
        if (fills(candidate))
            leastShortfall = std::min(leastShortfall.value_or(HUGE_VAL), candidate.response.shortfallBits);
    }
    const bool isUnit = calibrated && !calibrated->isSymmetric && calibrated->isFilledBy({{0}, {255}});
    for (Candidate& candidate : candidates) {
        candidate.cost += excessBitCost * candidate.response.excessBits;
        // A few pictures never fill what thousands did, so falling short only tells apart those that fit the input.
        if (fills(candidate))
            candidate.cost += shortfallBitCost * (candidate.response.shortfallBits - *leastShortfall);
        else if (leastShortfall)
            candidate.cost += isUnit ? unfilledUnitRangeCost : unfilledRangeCost;
        else if (calibrated && calibrated->clips(candidate.form.normalization))
            candidate.cost += clippingCost;
    }
}

void weighLabels(Candidate& candidate, const Clues& clues)
{
    for (std::size_t picture = 0; picture < clues.rightClasses.size(); ++picture) {
        const std::vector<float>& probabilities = candidate.response.probabilities[picture];
        const std::optional<std::size_t> right = clues.rightClasses[picture];
        if (right && *right < probabilities.size())
            candidate.cost += wrongClassCost * (std::isfinite(probabilities[*right]) ? 1 - probabilities[*right] : 1);
    }
}

} // namespace

std::vector<Candidate> contendersAmong(std::vector<Candidate> candidates, const Clues& clues)
{
    for (Candidate& candidate : candidates) {
        candidate.cost = candidate.priorCost;
        weighLabels(candidate, clues);
    }
    weighResponses(candidates, clues.contrast);
    weighRanges(candidates, clues.calibrated);
    std::ranges::stable_sort(candidates, {}, &Candidate::cost);
    const double limit = candidates.front().cost + margin;
    std::erase_if(candidates, [&](const Candidate& candidate) { return candidate.cost >= limit; });
    return candidates;
}

} // namespace layerscope
