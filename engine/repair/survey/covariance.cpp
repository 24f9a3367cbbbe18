#include "engine/repair/survey/covariance.h"

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

constexpr std::size_t mostPlaces = 31;
/// Each value is taken to have at least this share of its variance to itself.
constexpr double ownShare = 0.02;

} // namespace

StandIns standInsOf(std::vector<double> covariance, std::size_t count)
{
    for (std::size_t column = 0; column < count; ++column) {
        double* const own = &covariance[column * count];
        for (std::size_t later = column + 1; later < count; ++later) {
            const double share = own[column] > 0 ? own[later] / own[column] : 0;
            for (std::size_t row = later; row < count; ++row)
                covariance[later * count + row] -= share * own[row];
            own[later] = std::isfinite(share) ? share : 0;
        }
    }
    return {count, std::move(covariance)};
}

void ChannelCovariance::add(const Tensor& real, std::size_t run)
{
    const std::size_t channels = m_sums.size();
    const std::span<const float> values = real.values<float>();
    const std::size_t places = values.size() / channels;
    const std::size_t taken = std::min(places, mostPlaces);
    std::vector<double> here(channels);
    for (std::size_t index = 0; index < taken; ++index) {
        const std::size_t place = index * places / taken;
        for (std::size_t channel = 0; channel < channels; ++channel)
            here[channel] = values[(place / run * channels + channel) * run + place % run];
        m_count += 1;
        for (std::size_t row = 0; row < channels; ++row) {
            m_sums[row] += here[row];
            for (std::size_t column = row; here[row] != 0 && column < channels; ++column)
                m_products[row * channels + column] += here[row] * here[column];
        }
    }
}

StandIns ChannelCovariance::standIns() const
{
    const std::size_t channels = m_sums.size();
    // Of few places, much of what channels seem to share is chance.
    const double trust = (1 - ownShare) * m_count / (m_count + static_cast<double>(channels));
    std::vector<double> covariance(m_products.size());
    for (std::size_t row = 0; m_count > 0 && row < channels; ++row) {
        for (std::size_t column = row; column < channels; ++column) {
            const double shared = m_products[row * channels + column] - m_sums[row] * m_sums[column] / m_count;
            covariance[row * channels + column] = column == row ? shared : shared * trust;
        }
    }
    return standInsOf(std::move(covariance), channels);
}

} // namespace layerscope
