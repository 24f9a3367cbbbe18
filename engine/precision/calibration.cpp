#include "engine/precision/calibration.h"

#include "model/base/error.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace layerscope {
namespace {

constexpr std::size_t binCount = 2048;
constexpr double tailShare = 1e-4;
constexpr int shrinkSteps = 100;

} // namespace

Calibration calibrationNamed(std::string_view name)
{
    if (name == "minmax")
        return Calibration::MinMax;
    if (name == "percentile")
        return Calibration::Percentile;
    require(name == "mse", "the calibration is \"{}\", expected minmax, percentile or mse", name);
    return Calibration::LeastSquares;
}

RangeChooser::RangeChooser(const Interval& extremes) : m_extremes(extremes), m_counts(binCount) {}

void RangeChooser::add(const Tensor& real)
{
    const double binsPerUnit = m_extremes.width() > 0 ? binCount / m_extremes.width() : 0;
    for (const float value : real.values<float>()) {
        if (std::isfinite(value))
            ++m_counts[static_cast<std::size_t>(
                std::clamp((value - m_extremes.lowest) * binsPerUnit, 0.0, binCount - 1.0))];
    }
}

double RangeChooser::edge(std::size_t bin) const
{
    return m_extremes.lowest + m_extremes.width() * static_cast<double>(bin) / binCount;
}

Interval RangeChooser::byPercentile() const
{
    const double tail = tailShare * std::reduce(m_counts.begin(), m_counts.end());
    std::size_t first = 0;
    for (double dropped = m_counts[first]; dropped <= tail && first + 1 < binCount;)
        dropped += m_counts[++first];
    std::size_t last = binCount - 1;
    for (double dropped = m_counts[last]; dropped <= tail && last > first;)
        dropped += m_counts[--last];
    return {edge(first), edge(last + 1)};
}

double RangeChooser::squaredError(const Storage& storage) const
{
    const Interval range = storage.range();
    const double rounding = std::pow(storage.quantization->scale(), 2) / 12;
    double error = 0;
    for (std::size_t bin = 0; bin < binCount; ++bin) {
        // The zeros that a Relu leaves are held exactly, however many they are.
        if (edge(bin) <= 0 && edge(bin + 1) > 0)
            continue;
        const double value = (edge(bin) + edge(bin + 1)) / 2;
        const double beyond = value - std::clamp(value, range.lowest, range.highest);
        error += m_counts[bin] * (beyond == 0 ? rounding : beyond * beyond);
    }
    return error;
}

Interval RangeChooser::byLeastSquares(ElementType type, Symmetry symmetry) const
{
    Interval best = m_extremes;
    double least = squaredError(storageCovering(best, type, symmetry));
    for (int step = 1; step < shrinkSteps; ++step) {
        const double limit = m_extremes.reach() * step / shrinkSteps;
        const Interval range{std::max(m_extremes.lowest, -limit), std::min(m_extremes.highest, limit)};
        if (const double error = squaredError(storageCovering(range, type, symmetry)); error < least) {
            least = error;
            best = range;
        }
    }
    return best;
}

} // namespace layerscope
