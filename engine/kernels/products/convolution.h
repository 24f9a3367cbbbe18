#pragma once

#include "engine/kernels/arithmetic.h"
#include "engine/kernels/window.h"
#include "model/tensor/tensor.h"

#include <functional>
#include <limits>
#include <span>
#include <vector>

/// Convolutions of any rank, with channels innermost. A matrix product is one whose window has no axes.
namespace layerscope {

struct ConvShape {
    std::int64_t images = 1;
    Window window;
    std::int64_t groups = 1;
    /// Channels in each group.
    std::int64_t groupInputs = 1;
    std::int64_t groupOutputs = 1;

    std::int64_t inputChannels() const { return groups * groupInputs; }
    std::int64_t outputChannels() const { return groups * groupOutputs; }
    /// Of all the images together.
    std::int64_t outputPixels() const { return images * window.outputPixels(); }
    std::int64_t inputCount() const { return images * window.inputPixels() * inputChannels(); }
    std::int64_t outputCount() const { return outputPixels() * outputChannels(); }
    /// The products in one output.
    std::int64_t depth() const { return window.tapCount() * groupInputs; }
    bool isDepthwise() const { return groups > 1 && groupInputs == 1 && groupOutputs == 1; }
};

/// The distances between neighbouring weights, which describe every format's order.
struct WeightStrides {
    std::int64_t group = 0;
    std::int64_t output = 0;
    std::int64_t tap = 0;
    std::int64_t input = 0;
};

/// Weights in the order in which the inner loops read them; see tiles.h.
struct PackedWeights {
    Tensor cells;
    /// Of integer weights: the sum of each output channel's.
    std::vector<std::int32_t> sums;
};

PackedWeights packWeights(const ConvShape& shape, std::span<const float> weights, const WeightStrides& strides);
/// Takes off the zero points, of which there is one for each output channel. `forExactBytes` promises 8-bit inputs and
/// no saturated pairs, for which some processors have a denser packing.
PackedWeights packWeights(const ConvShape& shape, std::span<const std::int16_t> weights, const WeightStrides& strides,
                          std::span<const std::int32_t> zeroPoints, bool forExactBytes);

struct ConvOptions {
    Arithmetic arithmetic;
    int threads = 1;
};

struct FloatConvolution {
    std::span<const float> input;
    /// Empty, or one for each output channel.
    std::span<const float> bias;
    std::span<float> output;
    float lowest = -std::numeric_limits<float>::infinity();
    float highest = std::numeric_limits<float>::infinity();
};

/// Each sum starts from its bias, and takes the products tap by tap and channel by channel, whatever the thread count.
ClipCounts convolve(const ConvShape& shape, const PackedWeights& weights, const FloatConvolution& data,
                    const ConvOptions& options);

/// Gets the sums of whole output pixels, from the output element `first` on. It is called from several threads.
using SumSink = std::function<ClipCounts(std::int64_t first, std::span<const std::int32_t> sums)>;

struct IntegerConvolution {
    std::span<const std::byte> input;
    /// Int8, UInt8, or Int16 with a zero point of 0.
    ElementType type = ElementType::Int8;
    std::int32_t zeroPoint = 0;
    /// Empty, or one for each output channel.
    std::span<const std::int32_t> bias;
    SumSink sink;
    /// Room for all the sums, instead of a sink.
    std::span<std::int32_t> sums;
};

/// bias + Σ (input − zero point) × weight, wrapping at 32 bits. Saturated pairs are made of neighbours in that sum,
/// with the input counted from its lowest code as x86 needs it; a depthwise convolution has no pairs.
ClipCounts convolve(const ConvShape& shape, const PackedWeights& weights, const IntegerConvolution& data,
                    const ConvOptions& options);

} // namespace layerscope
