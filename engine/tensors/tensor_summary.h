#pragma once

#include "engine/tensors/channels.h"
#include "engine/tensors/statistics.h"

#include <optional>
#include <stop_token>
#include <vector>

namespace layerscope {

/// A tensor's distribution beside that of its reference.
struct ComparedDistribution {
    TensorSpec spec;
    Distribution own;
    /// Its histogram is on the grid of the tensor's own.
    std::optional<Distribution> reference;
};

/// `reference` may have no value.
ComparedDistribution compareDistributions(const Tensor& tensor, const Tensor& reference,
                                          const std::stop_token& stop = {});

/// Everything that is measured for the inspector and for reports.
struct TensorSummary {
    Tensor values;
    /// In the same shape, or no value.
    Tensor reference;
    AxisOrder order = AxisOrder::Nchw;
    ComparedDistribution distribution;
    std::optional<std::size_t> channelAxis;
    std::vector<ChannelFigures> channels;
    /// Channel numbers, by falling error against the reference; without one, by falling range.
    std::vector<std::int64_t> worstFirst;

    const Statistics& statistics() const { return distribution.own.statistics; }
};

/// A reference of another size or of no numeric type is left out.
TensorSummary summarizeTensor(const Tensor& values, const Tensor& reference, AxisOrder order,
                              const std::stop_token& stop = {});
/// The two halves of `summarizeTensor`, for a caller that needs no channels or knows their axis better.
TensorSummary summarizeWithoutChannels(const Tensor& values, const Tensor& reference, AxisOrder order,
                                       const std::stop_token& stop = {});
void measureChannels(TensorSummary& summary, const std::stop_token& stop = {});

/// What quantizing to a range would cost, estimated from a histogram.
struct RangePreview {
    double clippedShare = 0;
    /// Mean squared errors, in real units.
    double clippingError = 0;
    double roundingError = 0;
    double sqnrDb = 0;
};

/// `levels` codes are spread evenly over `range`. Zeros are taken as exact while the range holds 0.
RangePreview previewRange(const Distribution& distribution, const ValueRange& range, double levels);

} // namespace layerscope
