#pragma once

#include "engine/kernels/fixed_point.h"
#include "engine/kernels/sequence/recurrent.h"

#include <array>

/// TensorFlow Lite's integer LSTM and SVDF, bit for bit.
namespace layerscope {

using Codes = std::vector<std::int32_t>;

/// Empty for a tensor without a value.
Codes codesOf(const Tensor& tensor);

/// scale × (bias + weights × (operand − its zero point)).
struct IntegerProduct {
    /// [outputs][inputs]
    Codes weights;
    /// May be empty.
    Codes bias;
    std::int32_t operandZeroPoint = 0;
    Multiplier scale;

    std::int32_t operator()(std::size_t output, std::span<const std::int32_t> operand, Rounding rounding) const;
};

struct IntegerGate {
    IntegerProduct input;
    IntegerProduct recurrent;
    /// These three have one entry for each unit, or none.
    Codes peephole;
    Codes normWeights;
    Codes normBias;
    Multiplier peepholeScale;
    Multiplier normScale;
    /// Stands in for a variance of 0.
    std::int32_t fallbackVariance = 1;
};

/// With int8 inputs and weights, and an int16 memory.
struct IntegerLstm {
    /// Input, forget, candidate, output. A missing input gate is 1 minus the forget gate.
    std::array<std::optional<IntegerGate>, 4> gates;
    /// The memory's scale is 2^(this − 15). From 0 to 6.
    int memoryIntegerBits = 0;
    OutputRange memoryRange;
    Multiplier hiddenScale;
    OutputRange hiddenRange;
    std::optional<IntegerProduct> projection;
    OutputRange projectedRange;

    /// As `runCell` does. What the outputs lose at their limits is counted.
    Tensor run(const Tensor& input, CellState& state, Rounding rounding, ClipCounts& clipped) const;
};

struct IntegerSvdf {
    IntegerProduct features;
    OutputRange stateRange;
    /// Each unit reads its own filters' part of the state.
    IntegerProduct time;
    OutputRange outputRange;

    /// `input` is [batches, size], `state` is [batches, filters, memory] and is replaced, `output` is [batches, units].
    void run(const Tensor& input, Tensor& state, Tensor& output, Rounding rounding, ClipCounts& clipped) const;
};

} // namespace layerscope
