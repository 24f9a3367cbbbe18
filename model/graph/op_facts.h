#pragma once

#include "model/tensor/shape.h"

#include <limits>
#include <string>

namespace layerscope {

/// What an operator does, whichever format names it. Related kinds stand together.
enum class OpKind : std::uint8_t {
    Other,
    Convolution,
    TransposedConvolution,
    MatrixProduct,
    Recurrent,
    /// Has weights, but is no plain product: attention, an embedding.
    OtherWeighted,

    /// Layers of their own, between floats and the codes that integer operators work on.
    Quantize,
    Dequantize,
    /// The same, spelled out around a float operator. A runtime fuses them with it, so they belong to its layer.
    QuantizeStep,
    DequantizeStep,
    DynamicQuantize,
    FakeQuantize,
    Cast,
    Identity,

    Reshape,
    Pad,
    Slice,
    Resize,
    /// Any other way to copy values: transposing, gathering, tiling.
    Rearrange,
    Concatenate,

    MaxPool,
    /// The largest or smallest value along axes.
    Extreme,
    Average,
    Reduction,
    BatchNormalization,
    Normalization,

    Clamp,
    Sigmoid,
    Softmax,
    Activation,
    Add,
    Subtract,
    Multiply,
    Divide,
    Arithmetic,

    /// Makes a discrete choice: arg max, top k, non-maximum suppression.
    Decision,
    /// Reads its input's shape, and none of its values.
    ReadShape,
    Constant,

    /// The runtime carries these out itself.
    Call,
    CallOnce,
    If,
    While,
    Loop,
    Scan,
    VariableHandle,
    ReadVariable,
    AssignVariable,
};

/// Where an operator finds the scales of its codes, if it has any.
enum class OpScales : std::uint8_t {
    OfTensors,
    /// Codes in and out, each followed among the inputs by its scale and zero point.
    AmongInputs,
    /// Codes in and plain sums out, which later nodes scale.
    Later,
    /// Floats out, from weights whose scales are inputs.
    OfWeights,
};

/// A position that no node has an input at.
inline constexpr std::size_t noInput = std::numeric_limits<std::size_t>::max();

/// The window of a convolution or a pool, along the axes that it slides on. A list is empty where it is not known.
struct WindowFacts {
    Shape kernel;
    Shape strides;
    Shape dilations;
    /// Before each axis, then after each.
    Shape pads;
    /// In place of `pads`: as much as it takes to keep the input's size.
    bool padsToSameSize = false;
    std::int64_t groups = 1;
    bool channelsFirst = false;
};

struct ActivationFacts {
    /// As the format spells it, to show. Empty unless the activation is fused into another operator.
    std::string fusedName;
    /// Infinite where there is no limit, or none that is known before the run.
    float lowest = -std::numeric_limits<float>::infinity();
    float highest = std::numeric_limits<float>::infinity();
};

/// All that analysis and views know of a node's operator. Its format states them; see `ModelFormat::describe`.
struct OpFacts {
    OpKind kind = OpKind::Other;
    OpScales scales = OpScales::OfTensors;
    /// Positions among the node's inputs. Only products have weights and a bias.
    std::size_t data = 0;
    std::size_t weights = noInput;
    std::size_t bias = noInput;
    /// Weights of a few bits that are packed in blocks, of a product or of a table.
    std::size_t packedWeights = noInput;
    /// From here on, inputs are settings such as scales and sizes, even where they are floats.
    std::size_t firstSetting = noInput;
    /// The weights' axis of output channels; a negative one counts from the end.
    int channelAxis = 0;
    WindowFacts window;
    /// What is applied to the output last. For a `Clamp` that is the operator itself.
    ActivationFacts activation;
    /// Its outputs lie in a fixed range, such as 0 to 1, so reaching an end of it is no clipping.
    bool hasFixedRange = false;
    /// For a `VariableHandle`: handles with the same text stand for the same variable.
    std::string variable;

    bool isProduct() const { return weights != noInput; }
    bool quantizes() const { return kind == OpKind::Quantize || kind == OpKind::QuantizeStep; }
    bool dequantizes() const { return kind == OpKind::Dequantize || kind == OpKind::DequantizeStep; }
};

} // namespace layerscope
