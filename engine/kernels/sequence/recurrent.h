#pragma once

#include "engine/kernels/elementwise/dynamic_quantization.h"
#include "engine/kernels/products/matrix.h"
#include "model/tensor/tensor.h"

#include <functional>
#include <optional>
#include <span>
#include <vector>

/// Recurrent cells on floats, for both formats.
namespace layerscope {

/// How a cell with integer weights quantizes what it multiplies by them. None for float weights.
using OperandCodes = std::optional<DynamicScheme>;

/// The real values of the codes that the rows are given. Each row has a scale of its own.
std::vector<float> roundedToCodes(std::span<const float> rows, std::int64_t rowCount, OperandCodes scheme);

/// Empty for a tensor without a value.
std::vector<float> floatsOf(const Tensor& tensor);
/// From a float32 tensor of shape [outputs, inputs].
WeightMatrix layerWeights(const Tensor& weights);

using Activation = std::function<float(float)>;

/// The vectors have one entry for each unit, or none.
struct Gate {
    WeightMatrix input;
    WeightMatrix recurrent;
    Activation activation;
    std::optional<WeightMatrix> auxiliary;
    std::vector<float> bias;
    std::vector<float> recurrentBias;
    std::vector<float> peephole;
    /// With these, the sum is standardized and scaled before the bias is added.
    std::vector<float> normWeights;
};

struct RecurrentCell {
    enum class Kind : std::uint8_t { Plain, Gru, Lstm };

    Kind kind = Kind::Plain;
    std::int64_t units = 0;
    /// Plain: one. GRU: update, reset, candidate. LSTM: input, forget, candidate, output, where a missing input or
    /// forget gate is 1 minus the other.
    std::vector<std::optional<Gate>> gates;
    OperandCodes inputCodes;
    OperandCodes stateCodes;
    /// Each limit holds only if it is positive.
    float gateLimit = 0;
    float memoryLimit = 0;
    float projectionLimit = 0;
    Activation memoryActivation;
    std::optional<WeightMatrix> projection;
    std::vector<float> projectionBias;
    /// GRU: the reset gate scales the recurrent product, not the state that goes into it.
    bool resetsProduct = false;
};

/// Both are [batches, size]. Only an LSTM has a memory.
struct CellState {
    Tensor hidden;
    Tensor memory;
};

struct Sequence {
    /// [steps, batches, size]. The auxiliary input is optional.
    Tensor input;
    Tensor auxiliary;
    bool backward = false;
    /// For each batch, if they differ. Later steps leave the state alone and give zeros.
    std::vector<std::int64_t> lengths;
};

/// Replaces the state, and gives the hidden state after each step as [steps, batches, size].
Tensor runCell(const RecurrentCell& cell, const Sequence& sequence, CellState& state);

} // namespace layerscope
