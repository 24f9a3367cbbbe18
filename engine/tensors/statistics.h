#pragma once

#include "model/tensor/tensor.h"

#include <cstdint>
#include <limits>
#include <optional>
#include <stop_token>
#include <vector>

namespace layerscope {

struct ValueRange {
    double low = 0;
    double high = 0;

    double width() const { return high - low; }
    bool operator==(const ValueRange&) const = default;
};

/// The smallest range that holds both.
ValueRange unite(const ValueRange& a, const ValueRange& b);

/// In real units. The range, mean and deviation are those of the finite values.
struct Statistics {
    std::int64_t count = 0;
    std::int64_t nans = 0;
    std::int64_t infinities = 0;
    std::int64_t zeros = 0;
    /// Absent if no value is finite; the mean and deviation are then NaN.
    std::optional<ValueRange> range;
    double mean = std::numeric_limits<double>::quiet_NaN();
    double deviation = std::numeric_limits<double>::quiet_NaN();

    /// How many elements hold the lowest and the highest code of an integer type.
    std::int64_t atLowestCode = 0;
    std::int64_t atHighestCode = 0;
    /// The distinct stored values, for types of 16 bits or fewer.
    std::optional<std::int64_t> levelsUsed;

    std::int64_t finite() const { return count - nans - infinities; }
    double shareOf(std::int64_t part) const;
};

/// Bin i holds [edges[i], edges[i + 1]), and the last one its upper edge too. NaN and infinity are in no bin.
struct Histogram {
    std::vector<double> edges;
    std::vector<std::int64_t> counts;

    bool empty() const { return counts.empty(); }
    ValueRange range() const { return {edges.front(), edges.back()}; }
    double binWidth() const { return range().width() / static_cast<double>(counts.size()); }
    double centre(std::size_t bin) const { return edges[bin] / 2 + edges[bin + 1] / 2; }
};

struct Distribution {
    Statistics statistics;
    /// One bin for each code of an integer type of 8 bits or fewer with at most one scale; otherwise up to 256 even
    /// bins over the range. Empty if no value is finite.
    Histogram histogram;
};

/// Whether the elements are real numbers: all that follows refuses other types.
bool holdsNumbers(ElementType type);

Statistics statisticsOf(const Tensor& tensor, const std::stop_token& stop = {});
Distribution distributionOf(const Tensor& tensor, const std::stop_token& stop = {});
/// Even bins. Values outside the range are left out.
Histogram histogramOf(const Tensor& tensor, const ValueRange& range, int bins, const std::stop_token& stop = {});
/// To lay over `base`: bins on the same grid, each a whole number of its bins wide, that cover all of `range`.
Histogram histogramAlignedWith(const Histogram& base, const Tensor& tensor, const ValueRange& range,
                               const std::stop_token& stop = {});

/// Where the smallest and the largest real value first occur. NaN is passed over; infinity counts.
struct Extremes {
    ValueRange range;
    std::int64_t lowestElement = 0;
    std::int64_t highestElement = 0;
};

/// Nothing for an empty tensor, or one of only NaN.
std::optional<Extremes> findMinMax(const Tensor& tensor, const std::stop_token& stop = {});

/// What a quantized integer tensor can stand for; with several scales, the widest that any of them can.
std::optional<ValueRange> representableRange(const TensorSpec& spec);

} // namespace layerscope
