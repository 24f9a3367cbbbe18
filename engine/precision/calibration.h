#pragma once

#include "engine/runtime/storage.h"

#include <vector>

namespace layerscope {

enum class Calibration : std::uint8_t { MinMax, Percentile, LeastSquares };

/// By the name that `--calibration` takes. Throws for another.
Calibration calibrationNamed(std::string_view name);

/// Counts a tensor's values over many inputs, and chooses the range to quantize it to.
class RangeChooser {
public:
    /// `extremes` holds every value that will be added.
    explicit RangeChooser(const Interval& extremes);

    void add(const Tensor& real);
    /// Without the outermost 0.01 % of the values at each end.
    Interval byPercentile() const;
    /// The range for which rounding and clipping together cost least.
    Interval byLeastSquares(ElementType type, Symmetry symmetry) const;

private:
    double edge(std::size_t bin) const;
    double squaredError(const Storage& storage) const;

    Interval m_extremes;
    std::vector<double> m_counts;
};

} // namespace layerscope
