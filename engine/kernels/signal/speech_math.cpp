#include "engine/kernels/signal/speech_math.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace layerscope::speech {
namespace {

constexpr int largestSample = std::numeric_limits<std::int16_t>::max();

int widthOf(std::uint32_t value)
{
    return static_cast<int>(std::bit_width(value));
}

/// The `count` bits after the highest one that is set.
std::uint32_t bitsAfterFirst(std::uint32_t value, int count)
{
    return (value << std::countl_zero(value) << 1) >> (32 - count);
}

std::int16_t gainFor(std::uint32_t noise, std::span<const std::int16_t> gains)
{
    if (noise <= 2)
        return gains[noise];
    const std::span<const std::int16_t> terms = gains.subspan(4 * widthOf(noise) - 6);
    const std::int64_t along = bitsAfterFirst(noise, 10);
    const auto rise = static_cast<std::int32_t>((((terms[2] * along) >> 5) + terms[1] * 32) * along + (1 << 14));
    return static_cast<std::int16_t>(terms[0] + (rise >> 15));
}

/// With 16 fractional bits. It is linear between powers of two, with a correction at 128 points between them.
std::uint32_t binaryLogarithm(std::uint32_t value)
{
    static const auto corrections = [] {
        std::array<int, 129> table{};
        for (std::size_t at = 0; at < table.size(); ++at) {
            const double share = static_cast<double>(at) / 128;
            table[at] = static_cast<int>(std::lround(65536 * (std::log2(1 + share) - share)));
        }
        return table;
    }();
    const auto fraction = static_cast<int>(bitsAfterFirst(value, 16));
    const int point = fraction / 512;
    const int between = ((corrections[point + 1] - corrections[point]) * (fraction % 512)) >> 16;
    return ((widthOf(value) - 1) << 16) + fraction + corrections[point] + between;
}

} // namespace

std::int16_t windowed(std::int16_t sample, std::int16_t weight, int shift)
{
    return static_cast<std::int16_t>(std::clamp((sample * weight) >> shift, -largestSample - 1, largestSample));
}

int scaleUp(std::span<std::int16_t> samples)
{
    // On the device the magnitude of -32768 wraps around, and the search then starts again.
    std::int16_t peak = 0;
    for (const std::int16_t sample : samples) {
        if (sample > peak || -sample > peak)
            peak = static_cast<std::int16_t>(sample > peak ? sample : -sample);
    }
    const int bits = peak > 0 ? 15 - widthOf(peak) : 0;
    for (std::int16_t& sample : samples)
        sample = static_cast<std::int16_t>(sample * (1 << bits));
    return bits;
}

std::uint32_t energyOf(std::int16_t real, std::int16_t imaginary)
{
    return static_cast<std::uint32_t>(real * real) + static_cast<std::uint32_t>(imaginary * imaginary);
}

void sumBands(std::span<const std::uint32_t> energies, std::span<const BandSlope> slopes,
              std::span<std::uint64_t> bands)
{
    const auto sum = [&](std::size_t firstBin, const std::vector<std::int16_t>& weights) {
        std::uint64_t total = 0;
        for (std::size_t at = 0; at < weights.size(); ++at)
            total += static_cast<std::uint64_t>(weights[at]) * energies[firstBin + at];
        return total;
    };
    for (std::size_t band = 0; band < bands.size(); ++band) {
        bands[band] =
            sum(slopes[band].firstBin, slopes[band].rising) + sum(slopes[band + 1].firstBin, slopes[band + 1].falling);
    }
}

std::uint32_t roundedRoot(std::uint64_t value)
{
    // The root of a 32-bit number is kept to 16 bits.
    const std::uint64_t largest = value >> 32 == 0 ? 0xFFFF : 0xFFFFFFFF;
    std::uint64_t root = std::min(static_cast<std::uint64_t>(std::sqrt(static_cast<double>(value))), largest);
    if (root * root > value)
        --root;
    return static_cast<std::uint32_t>(std::min(root + (value - root * root > root ? 1 : 0), largest));
}

void NoiseReduction::apply(std::span<std::uint32_t> bands, std::span<std::uint32_t> estimates) const
{
    for (std::size_t band = 0; band < bands.size(); ++band) {
        const std::uint32_t signal = bands[band] << estimateBits;
        const auto estimate = static_cast<std::uint32_t>(
            (std::uint64_t{signal} * newWeight[band % 2] + std::uint64_t{estimates[band]} * oldWeight[band % 2]) >>
            weightBits);
        const std::uint32_t noise = std::min(estimate, signal);
        const auto least = static_cast<std::uint32_t>((std::uint64_t{bands[band]} * leastShare) >> weightBits);
        estimates[band] = capsEstimate ? noise : estimate;
        bands[band] = std::max((signal - noise) >> estimateBits, least);
    }
}

std::uint32_t normalizedByNoise(std::uint32_t signal, std::uint32_t noise, std::span<const std::int16_t> gains,
                                int shift)
{
    const auto gain = static_cast<std::uint32_t>(gainFor(noise, gains));
    // The ratio has 12 fractional bits and the result 6: a quarter of the square up to 2, and then one less.
    const auto ratio = static_cast<std::uint32_t>((std::uint64_t{signal} * gain) >> shift);
    return ratio < (2 << 12) ? (ratio * ratio) >> 20 : (ratio >> 6) - (1 << 6);
}

std::int16_t scaledLogarithm(std::uint32_t value, int shift, std::uint32_t scale)
{
    constexpr std::uint64_t logarithmOfTwo = 45426;
    constexpr std::uint32_t half = 1 << 15;
    if ((value << shift) <= 1)
        return 0;
    const auto natural = static_cast<std::uint32_t>((logarithmOfTwo * binaryLogarithm(value << shift) + half) >> 16);
    return static_cast<std::int16_t>(std::min<std::uint32_t>((scale * natural + half) >> 16, largestSample));
}

} // namespace layerscope::speech
