#include "engine/audio/front_ends.h"
#include "engine/kernels/signal/fixed_fourier.h"
#include "engine/kernels/signal/speech_math.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <vector>

namespace layerscope {
namespace {

/// The fractional bits of the window and of the bands' weights.
constexpr int weightBits = 12;
constexpr float wholeWeight = 1 << weightBits;
constexpr int gainBits = 21;
constexpr int logarithmScale = 64;
/// Training divides the features by this.
constexpr float featuresPerUnit = 25.6F;

/// The estimates follow even bands by 2.5 % a frame and odd ones by 6 %, and 5 % of a signal always remains.
constexpr speech::NoiseReduction noiseReduction{.newWeight = {409, 983},
                                                .oldWeight = {16384 - 409, 16384 - 983},
                                                .leastShare = 819,
                                                .weightBits = 14,
                                                .estimateBits = 10};

std::vector<std::int16_t> hannWindow(std::int64_t length)
{
    std::vector<std::int16_t> window(length);
    for (std::size_t at = 0; at < window.size(); ++at) {
        const double angle = 2 * std::numbers::pi * (static_cast<double>(at) + 0.5) / static_cast<double>(length);
        window[at] = static_cast<std::int16_t>(std::lround((0.5 - 0.5 * std::cos(angle)) * wholeWeight));
    }
    return window;
}

/// In single precision, since the weights are cut off and not rounded.
std::vector<speech::BandSlope> melSlopes(const AudioPlan& plan)
{
    const auto melOf = [](double hertz) { return 1127 * std::log1p(static_cast<float>(hertz) / 700); };
    const double binWidth = plan.sampleRate / static_cast<double>(plan.transformLength());
    const float lowest = melOf(plan.lowestHertz);
    const float spacing = (melOf(plan.highestHertz) - lowest) / static_cast<float>(plan.width + 1);
    std::vector<speech::BandSlope> slopes(plan.width + 1);
    std::int64_t bin = std::llround(1 + plan.lowestHertz / binWidth);
    for (std::size_t at = 0; at < slopes.size(); ++at) {
        const float start = lowest + spacing * static_cast<float>(at);
        const float end = lowest + spacing * static_cast<float>(at + 1);
        slopes[at].firstBin = bin;
        for (; bin <= plan.transformLength() / 2 && melOf(static_cast<double>(bin) * binWidth) <= end; ++bin) {
            const float share = (end - melOf(static_cast<double>(bin) * binWidth)) / (end - start);
            slopes[at].falling.push_back(static_cast<std::int16_t>(share * wholeWeight));
            slopes[at].rising.push_back(static_cast<std::int16_t>((1 - share) * wholeWeight));
        }
    }
    return slopes;
}

/// Of (noise + 80) to the power of -0.95, for a noise with these fractional bits.
std::vector<std::int16_t> gainTable(int noiseBits)
{
    const auto gainAt = [noiseBits](float noise) {
        const float gain = (1 << gainBits) * std::pow(std::ldexp(noise, -noiseBits) + 80, -0.95F);
        return static_cast<int>(std::lround(std::min(gain, 32767.0F)));
    };
    std::vector<int> gains{gainAt(0), gainAt(1)};
    for (int power = 1; power < 32; ++power) {
        const float start = std::ldexp(1.0F, power);
        const int toMiddle = gainAt(1.5F * start) - gainAt(start);
        const int toEnd = gainAt(2 * start) - gainAt(start);
        gains.insert(gains.end(), {gainAt(start), 4 * toMiddle - toEnd, 2 * toEnd - 4 * toMiddle, 0});
    }
    return {gains.begin(), gains.begin() + speech::gainTableSize};
}

Tensor scaledFor(const TensorInfo& input, const std::vector<std::int16_t>& features)
{
    const Shape shape{std::ssize(features)};
    const bool isPlain = isInteger(input.type) && !input.quantization;
    if (isPlain && bitsOf(input.type) > 8)
        return convert(Tensor::of(shape, features), input.type);
    if (isPlain || hasMicroRange(input)) {
        // The firmware goes from 0 to 666 to the 256 codes, whatever the scale is exactly.
        std::vector<std::int64_t> codes(features.size());
        std::ranges::transform(features, codes.begin(), [lowest = codeRangeOf(input.type).lowest](int feature) {
            return lowest + std::min((feature * 256 + 333) / 666, 255);
        });
        return convert(Tensor::of(shape, codes), input.type);
    }
    std::vector<float> real(features.begin(), features.end());
    for (float& value : real)
        value *= 1 / featuresPerUnit;
    return Tensor::of(shape, real);
}

} // namespace

Tensor microFeatures(const AudioPlan& plan, const TensorInfo& input, std::span<const float> samples)
{
    // The transform divides by its length, and the root of the weights multiplies.
    const int lostBits =
        std::max(std::countr_zero(static_cast<std::uint64_t>(plan.transformLength())) - weightBits / 2, 0);
    const std::vector<std::int16_t> window = hannWindow(plan.frameLength);
    const std::vector<speech::BandSlope> slopes = melSlopes(plan);
    const std::vector<std::int16_t> gains = gainTable(noiseReduction.estimateBits - lostBits);
    const FixedFourier fourier(plan.transformLength());
    const Tensor whole = samplesFor({.type = ElementType::Int16}, samples);

    std::vector<std::int16_t> frame(window.size());
    std::vector<std::int16_t> spectrum(plan.transformLength() + 2);
    std::vector<std::uint32_t> energies(spectrum.size() / 2);
    std::vector<std::uint64_t> sums(plan.width);
    std::vector<std::uint32_t> bands(plan.width);
    std::vector<std::uint32_t> noise(plan.width);
    std::vector<std::int16_t> features;
    for (std::int64_t start = 0; start + plan.frameLength <= whole.count(); start += plan.frameStep) {
        for (std::size_t at = 0; at < frame.size(); ++at)
            frame[at] = speech::windowed(whole.values<std::int16_t>()[start + at], window[at], weightBits);
        const int raisedBits = speech::scaleUp(frame);
        fourier.transform(frame, spectrum);
        for (std::size_t bin = 0; bin < energies.size(); ++bin)
            energies[bin] = speech::energyOf(spectrum[2 * bin], spectrum[2 * bin + 1]);
        speech::sumBands(energies, slopes, sums);
        for (std::size_t band = 0; band < bands.size(); ++band)
            bands[band] = speech::roundedRoot(sums[band]) >> raisedBits;
        noiseReduction.apply(bands, noise);
        for (std::size_t band = 0; band < bands.size(); ++band) {
            const std::uint32_t level =
                speech::normalizedByNoise(bands[band], noise[band], gains, std::max(gainBits - lostBits - 12, 0));
            features.push_back(speech::scaledLogarithm(level, lostBits, logarithmScale));
        }
    }
    return scaledFor(input, features);
}

} // namespace layerscope
