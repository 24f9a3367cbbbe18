#pragma once

#include "engine/tensors/error_sums.h"
#include "engine/tensors/statistics.h"
#include "model/graph/model.h"
#include "model/graph/model_format.h"
#include "model/tensor/axes.h"

#include <optional>
#include <stop_token>
#include <vector>

namespace layerscope {

/// The axis of a tensor's own scales if it has several, or else that of its channels. None for a scalar or a vector.
std::optional<std::size_t> channelAxisOf(const TensorSpec& spec, AxisOrder order);

/// The elements at one position of an axis, which stays as a 1. They keep their codes if they share one scale, and
/// are otherwise dequantized.
Tensor sliceAlong(const Tensor& tensor, std::size_t axis, std::int64_t position);

struct ChannelFigures {
    Statistics statistics;
    /// Of this channel alone.
    QuantizationPtr quantization;
    /// Against the reference.
    std::optional<ErrorSums> error;

    std::optional<double> sqnrDb() const { return error ? std::optional(error->sqnrDb()) : std::nullopt; }
};

/// With more channels than this, a table of them helps nobody.
inline constexpr std::int64_t mostChannels = 1 << 16;

/// `reference` has the same shape, or no value. Empty if there are over `mostChannels`.
std::vector<ChannelFigures> channelFigures(const Tensor& tensor, std::size_t axis, const Tensor& reference,
                                           const std::stop_token& stop = {});

} // namespace layerscope
