#pragma once

#include <cstdint>
#include <span>
#include <vector>

/// The integer steps from a frame of sound to speech features, each to the bit as TFLite Micro computes it.
/// Shifts are from 0 to 31.
namespace layerscope::speech {

std::int16_t windowed(std::int16_t sample, std::int16_t weight, int shift);

/// Shifts the samples as far up as they fit, and returns by how many bits.
int scaleUp(std::span<std::int16_t> samples);

std::uint32_t energyOf(std::int16_t real, std::int16_t imaginary);

/// The bins between the centres of two neighbouring bands.
struct BandSlope {
    std::size_t firstBin = 0;
    /// What each bin gives to the band below and to the band above.
    std::vector<std::int16_t> falling;
    std::vector<std::int16_t> rising;
};

/// There is one slope more than there are bands, and each lies within `energies`.
void sumBands(std::span<const std::uint32_t> energies, std::span<const BandSlope> slopes,
              std::span<std::uint64_t> bands);

std::uint32_t roundedRoot(std::uint64_t value);

/// Follows each band's steady noise, and takes it away.
struct NoiseReduction {
    /// For the even bands, then the odd: the weights of the new value and of the old estimate.
    std::uint32_t newWeight[2] = {};
    std::uint32_t oldWeight[2] = {};
    /// The share of the signal that always remains.
    std::uint32_t leastShare = 0;
    /// The fractional bits of those three, and of the estimates.
    int weightBits = 0;
    int estimateBits = 0;
    bool capsEstimate = false;

    void apply(std::span<std::uint32_t> bands, std::span<std::uint32_t> estimates) const;
};

/// The gains for a noise of 0 and 1, then for each power of two a parabola's three terms and a gap.
inline constexpr std::size_t gainTableSize = 125;

/// Per-channel amplitude normalization: the signal, weakened by its band's noise and then compressed.
std::uint32_t normalizedByNoise(std::uint32_t signal, std::uint32_t noise, std::span<const std::int16_t> gains,
                                int shift);

/// `scale` × ln(`value` << `shift`)
std::int16_t scaledLogarithm(std::uint32_t value, int shift, std::uint32_t scale);

} // namespace layerscope::speech
