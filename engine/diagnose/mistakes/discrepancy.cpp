#include "engine/diagnose/mistakes/discrepancy.h"

#include "engine/diagnose/thresholds.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace layerscope {
namespace {

/// How many bits of the device's values the guess gets right that were wrong without it. Hundreds of guesses are
/// made, and one of them will hit a few values.
double bitsGained(const Tensor& expected, const Tensor& guessed, const Tensor& device, double grain)
{
    constexpr double mostBitsOfAValue = 16;
    const std::span<const float> without = expected.values<float>();
    const std::span<const float> with = guessed.values<float>();
    double bits = 0;
    std::size_t element = 0;
    for (const double value : device.values<float>()) {
        const double gain =
            std::log2((std::abs(without[element] - value) + grain) / (std::abs(with[element] - value) + grain));
        bits += gain < mostBitsOfAValue ? gain : mostBitsOfAValue;
        ++element;
    }
    return bits;
}

} // namespace

std::optional<ErrorSums> restIfExplained(const Discrepancy& discrepancy, const Tensor& expected, const Tensor& guessed,
                                         const Tensor& device)
{
    const ErrorSums rest = errorBetween(guessed, device);
    if (rest.count == 0 || !std::isfinite(rest.noise) || !std::isfinite(rest.signal))
        return {};
    const double before = errorBetween(expected, device).noise;
    const auto gains = [&](double db) { return !(rest.noise * std::pow(10, db / 10) >= before); };
    const bool hasSteps = discrepancy.step > 0;
    const bool isWithinSteps = hasSteps && rest.maxAbs <= discrepancy.tolerance && gains(thresholds::clearlyBetterDb);
    const bool isNear = !(hasSteps && discrepancy.isOfOneLayer()) && rest.sqnrDb() >= thresholds::explainedDb &&
                        gains(thresholds::outlierDb);
    if (!isWithinSteps && !isNear)
        return {};
    constexpr double floatPrecision = 1e-6;
    const auto count = static_cast<double>(rest.count);
    const double grain = std::max({discrepancy.step, std::sqrt(rest.noise / count),
                                   floatPrecision * std::sqrt(std::max(rest.signal, before) / count)});
    const double needed = discrepancy.isOfOneLayer() ? thresholds::leastBitsForALayer : thresholds::leastBitsAcrossAGap;
    return bitsGained(expected, guessed, device, grain) >= needed ? std::optional(rest) : std::nullopt;
}

} // namespace layerscope
