#pragma once

#include "engine/kernels/elementwise/dynamic_quantization.h"
#include "engine/kernels/movement/strided_copy.h"
#include "engine/kernels/products/convolution.h"
#include "engine/operators/shared/checks.h"
#include "engine/operators/shared/sliding.h"

#include <functional>
#include <optional>

/// Every convolution and matrix product of both formats is first described as a `Product`. One kernel runs that
/// description, and the explanation of a value reads it.
namespace layerscope {

/// How the sums of an integer product become its output.
enum class Finish : std::uint8_t {
    /// TFLite: 32-bit sums and a fixed-point multiplier.
    FixedPoint,
    /// TFLite with 16-bit activations: 64-bit sums and a 15-bit multiplier.
    WideFixedPoint,
    /// LiteRT's dense layers: multiplied in double precision, then rounded with halves away from zero.
    RoundedDouble,
    /// ONNX: multiplied in float32, then rounded to even.
    RoundedFloat,
    /// Multiplied in float32; a float bias is added after that.
    Real,
    /// Stored as they are.
    Sums,
};

/// The quantization of an integer product.
struct ProductScaling {
    Finish finish = Finish::Sums;
    /// One of each, or one for each row of the input. The fixed-point finishes do not read the scales.
    std::vector<std::int32_t> inputZeroPoints{0};
    std::vector<float> inputScales{1};
    /// One of each for each output channel.
    std::vector<std::int32_t> weightZeroPoints;
    std::vector<float> weightScales;
    std::vector<Multiplier> multipliers;
    float outputScale = 1;
    OutputRange range;

    /// What the two float finishes multiply a sum by.
    float factor(float inputScale, std::int64_t channel) const
    {
        return inputScale * weightScales[channel] / outputScale;
    }

    double doubleFactor(std::int64_t channel) const
    {
        return double{inputScales.front()} * weightScales[channel] / outputScale;
    }
};

struct Product {
    ConvShape shape;
    WeightStrides strides;
    TensorSpec output;
    Channels inputOrder = Channels::Last;
    Channels outputOrder = Channels::Last;

    /// Positions among the node's inputs.
    std::size_t input = 0;
    std::size_t weights = 1;
    std::size_t bias = noInput;
    /// Added after the bias, and of the output's shape.
    std::size_t residual = noInput;

    /// A batched matrix product repeats `shape`. These say which input and which weights each repeat takes.
    StridedView inputMatrices;
    StridedView weightMatrices;

    /// Gemm: alpha × the products + beta × the bias, which may be any tensor that broadcasts to the output.
    float alpha = 1;
    float beta = 1;
    bool biasIsPerChannel = true;

    FloatRange activation;
    /// An activation that is no clamp.
    std::function<float(float)> function;

    /// Set for an integer product. ONNX's scales are inputs that may change with each run.
    std::function<std::shared_ptr<const ProductScaling>(const Frame&)> scaling;
    /// A float input that is quantized for the run, with a scale for each `dynamicPixels` output pixels (0: for all).
    std::optional<DynamicScheme> dynamic;
    std::int64_t dynamicPixels = 0;

    /// For a float product: gives the input as the kernel rounds it, with the same shape.
    std::function<Tensor(const Tensor&)> roundInput;
    /// Gives the weights where they cannot be used as they are stored.
    std::function<Tensor(const Frame&)> decodeWeights;
    /// The inputs besides the weights themselves that packed weights are made from.
    std::vector<std::size_t> weightParameters;

    std::int64_t repeats() const { return elementCount(inputMatrices.shape); }
    Tensor inputOf(const Frame& frame) const
    {
        return roundInput ? roundInput(frame.input(input)) : frame.input(input);
    }
    Tensor weightsOf(const Frame& frame) const { return decodeWeights ? decodeWeights(frame) : frame.input(weights); }
    /// Otherwise the bias is added to the finished sums.
    bool sumsStartFromBias() const { return biasIsPerChannel && alpha == 1 && beta == 1; }
};

/// NumPy's matmul, after either operand's last two axes have been swapped if asked. The output has the input's type.
Product matrixProduct(const TensorSpec& input, const TensorSpec& weights, bool swapInput = false,
                      bool swapWeights = false);

/// Takes the input at `position`, if there is one, as a bias with one value for each output channel.
void addBias(Product& product, const NodeView& node, std::size_t position, std::initializer_list<ElementType> types);

/// A list with one entry, or one for each channel, as the latter.
template <class T>
std::vector<T> perChannel(std::vector<T> values, std::int64_t channels, std::string_view what)
{
    if (values.size() == 1)
        return std::vector<T>(channels, values.front());
    require(std::ssize(values) == channels, "the weights have {} {}, expected 1 or {}", values.size(), what, channels);
    return values;
}

/// One product in a sum, as indices into the input and the weights.
struct Term {
    /// `noIndex` for padding.
    std::int64_t input = noIndex;
    std::int64_t weight = 0;
};

/// What one output element is made of.
struct Terms {
    std::int64_t channel = 0;
    /// The output pixel, counted as if the input's matrices were not broadcast: for a matrix, the input's row.
    std::int64_t row = 0;
    /// In the order of the sum: tap by tap, and within a tap channel by channel.
    std::vector<Term> all;
};

Terms termsOf(const Product& product, std::int64_t element);
/// The element of the bias that an output element takes.
std::int64_t biasIndexOf(const Product& product, const Shape& bias, std::int64_t element);

/// The input of an integer product as its sums read it.
struct InputCodes {
    /// Where there are several zero points they have been taken off, which leaves int16.
    Tensor values;
    std::int32_t zeroPoint = 0;
    /// They repeat if there are fewer than the rows need.
    std::vector<float> scales;
    std::int64_t rowsPerScale = 1;

    float scaleOf(std::int64_t row) const { return scales[row / rowsPerScale % scales.size()]; }
};

/// `input` has its channels last.
InputCodes inputCodesOf(const Product& product, const ProductScaling& scaling, const Tensor& input);

Kernel kernelOf(Product product);
/// Runs a product's kernel as a step of another operator, with that one's arithmetic and threads.
Tensor runInside(const Kernel& kernel, std::span<const Tensor> inputs, const Frame& outer);

/// The line of a product in its format's table.
template <Product (*describe)(const NodeView&)>
constexpr OpDefinition productOperator(std::string_view name, Arity inputs)
{
    return {name, inputs, [](const NodeView& node) { return kernelOf(describe(node)); }, Halves::Widened, describe};
}

} // namespace layerscope
