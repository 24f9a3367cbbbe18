#include "engine/audio/front_ends.h"

#include <kissfft/kissfft.hh>

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <vector>

namespace layerscope {
namespace {

/// Keeps the logarithm of silence finite.
constexpr double leastBand = 1e-12;

double melOf(double hertz)
{
    return 1127 * std::log1p(hertz / 700);
}

/// Triangles of equal width on the mel scale, each from its neighbour's centre to the other's.
class MelBands {
public:
    explicit MelBands(const AudioPlan& plan) : m_count(plan.melBands)
    {
        const double binWidth = plan.sampleRate / static_cast<double>(plan.transformLength());
        const double lowest = melOf(plan.lowestHertz);
        const double spacing = (melOf(plan.highestHertz) - lowest) / static_cast<double>(m_count + 1);
        // TensorFlow's Mfcc operator leaves out a bin that lies less than half a bin above the lowest frequency.
        const double margin = plan.frontEnd == FrontEnd::MfccOp ? 1.5 : 1;
        m_firstBin = static_cast<std::size_t>(margin + plan.lowestHertz / binWidth);
        for (std::size_t bin = m_firstBin; static_cast<double>(bin) * binWidth < plan.highestHertz; ++bin)
            m_places.push_back((melOf(static_cast<double>(bin) * binWidth) - lowest) / spacing);
    }

    std::vector<double> of(const std::vector<std::complex<double>>& spectrum) const
    {
        std::vector<double> sums(m_count + 3);
        for (std::size_t at = 0; at < m_places.size(); ++at) {
            const auto centre = static_cast<std::size_t>(m_places[at]);
            const double above = m_places[at] - static_cast<double>(centre);
            const double magnitude = std::abs(spectrum[m_firstBin + at]);
            sums[centre] += (1 - above) * magnitude;
            sums[centre + 1] += above * magnitude;
        }
        return {sums.begin() + 1, sums.begin() + 1 + m_count};
    }

private:
    std::int64_t m_count;
    std::size_t m_firstBin = 0;
    /// Of each bin, where the first band's centre is 1 and the second's 2.
    std::vector<double> m_places;
};

/// A term of the discrete cosine transform of type 2.
double cosineTerm(const std::vector<double>& bands, std::int64_t term)
{
    const auto count = static_cast<double>(bands.size());
    double sum = 0;
    for (std::size_t band = 0; band < bands.size(); ++band)
        sum += bands[band] *
               std::cos(std::numbers::pi * static_cast<double>(term) * (static_cast<double>(band) + 0.5) / count);
    return sum * std::sqrt(2 / count);
}

} // namespace

Tensor melFeatures(const AudioPlan& plan, std::span<const float> samples)
{
    std::vector<double> window(plan.frameLength);
    // tf.signal gives a periodic window of an odd length the period of one sample less.
    const auto period =
        static_cast<double>(plan.frameLength - (plan.frontEnd == FrontEnd::MfccOp ? 0 : plan.frameLength % 2));
    for (std::size_t at = 0; at < window.size(); ++at)
        window[at] = 0.5 - 0.5 * std::cos(2 * std::numbers::pi * static_cast<double>(at) / period);
    const MelBands melBands(plan);
    const kissfft<double> fourier(plan.transformLength(), false);
    std::vector<std::complex<double>> padded(plan.transformLength());
    std::vector<std::complex<double>> spectrum(padded.size());

    const std::int64_t frames = wholeFramesIn(plan, std::ssize(samples));
    Tensor features = Tensor::uninitialized({ElementType::Float32, {frames, plan.width}});
    for (std::int64_t frame = 0; frame < frames; ++frame) {
        for (std::size_t at = 0; at < window.size(); ++at)
            padded[at] = window[at] * samples[frame * plan.frameStep + at];
        fourier.transform(padded.data(), spectrum.data());
        std::vector<double> bands = melBands.of(spectrum);
        for (double& band : bands)
            band = std::log(std::max(band + plan.logOffset, leastBand));
        for (std::int64_t at = 0; at < plan.width; ++at) {
            features.writable<float>()[frame * plan.width + at] =
                static_cast<float>(plan.frontEnd == FrontEnd::LogMel ? bands[at] : cosineTerm(bands, at));
        }
    }
    return features;
}

} // namespace layerscope
