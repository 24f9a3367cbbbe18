#include "engine/operators/shared/product.h"

#include "engine/kernels/output_stage.h"
#include "engine/kernels/shared_results.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <cmath>
#include <memory>

namespace layerscope {
namespace {

/// The kernels take one zero point, so several are taken off beforehand, each from its runs of `runLength` codes.
Tensor centred(const Tensor& codes, std::span<const std::int32_t> zeroPoints, std::int64_t runLength)
{
    Tensor wide = convert(codes, ElementType::Int16);
    const std::span<std::int16_t> values = wide.writable<std::int16_t>();
    for (std::int64_t run = 0; run * runLength < wide.count(); ++run) {
        const std::int32_t zeroPoint = zeroPoints[run % zeroPoints.size()];
        for (std::int16_t& value : values.subspan(run * runLength, runLength))
            value = static_cast<std::int16_t>(value - zeroPoint);
    }
    return wide;
}

/// The loop that needs no packing, for the types that are too rare to repay a fast one.
template <class Sum>
Tensor plainSums(const Product& product, const Frame& frame)
{
    // Integers are summed without a sign, so that they wrap.
    constexpr ElementType wide = std::is_integral_v<Sum> ? ElementType::Int64 : ElementType::Float64;
    const Tensor input = convert(frame.input(product.input), wide);
    const Tensor weights = convert(frame.input(product.weights), wide);
    const std::span<const Sum> inputValues = input.values<Sum>();
    const std::span<const Sum> weightValues = weights.values<Sum>();
    Tensor sums = Tensor::zeros({wide, product.output.shape});
    for (std::int64_t element = 0; element < sums.count(); ++element) {
        Sum& sum = sums.writable<Sum>()[element];
        for (const Term& term : termsOf(product, element).all)
            sum += term.input == noIndex ? 0 : inputValues[term.input] * weightValues[term.weight];
    }
    return sums;
}

template <class Sum>
Tensor runPlainly(const Product& product, const Frame& frame)
{
    Tensor sums = plainSums<Sum>(product, frame);
    const Tensor& stored = frame.input(product.bias);
    const Tensor bias = stored ? convert(stored, sums.type()) : Tensor();
    const auto scaled = [](Sum value, float factor) -> Sum {
        if constexpr (std::is_integral_v<Sum>)
            return value * static_cast<Sum>(std::llround(factor));
        else
            return value * factor;
    };
    for (std::int64_t element = 0; element < sums.count(); ++element) {
        Sum& sum = sums.writable<Sum>()[element];
        sum = scaled(sum, product.alpha);
        if (bias)
            sum += scaled(bias.values<Sum>()[biasIndexOf(product, bias.shape(), element)], product.beta);
    }
    return convert(sums, product.output.type);
}

class ProductKernel {
public:
    explicit ProductKernel(Product product) : m_product(std::move(product)) {}

    void operator()(Frame& frame)
    {
        if (elementCount(m_product.output.shape) == 0)
            return;
        const ElementType type = frame.input(m_product.input).type();
        if (!m_product.scaling && type != ElementType::Float32) {
            frame.setOutput(0, isFloat(type) ? runPlainly<double>(m_product, frame)
                                             : runPlainly<std::uint64_t>(m_product, frame));
            return;
        }
        Tensor input = m_product.inputOf(frame);
        if (m_product.inputOrder == Channels::First)
            input = withChannelsLast(input, shape().inputChannels(), shape().window.inputPixels());
        m_scaling = m_product.scaling ? m_product.scaling(frame) : nullptr;
        Tensor output = m_scaling ? runIntegers(frame, input) : runFloats(frame, input);
        if (m_product.outputOrder == Channels::First)
            output = withChannelsFirst(output, shape().outputChannels(), shape().window.outputPixels());
        if (output.type() == ElementType::Float32 && (m_scaling || !convolutionFinishes()))
            finishFloats(frame, output.writable<float>());
        frame.setOutput(0, output);
    }

private:
    const ConvShape& shape() const { return m_product.shape; }

    bool convolutionFinishes() const
    {
        return m_product.sumsStartFromBias() && m_product.residual == noInput && !m_product.function;
    }

    template <class T>
    std::span<const T> inputOfRepeat(std::span<const T> all, std::int64_t repeat,
                                     std::int64_t unitsPerElement = 1) const
    {
        const std::int64_t length = shape().inputCount() * unitsPerElement;
        return all.subspan(offsetAt(m_product.inputMatrices, repeat) * length, length);
    }

    PackedWeights pack(const Tensor& weights, std::int64_t repeat, bool forExactBytes) const
    {
        const std::int64_t first =
            offsetAt(m_product.weightMatrices, repeat) * shape().depth() * shape().outputChannels();
        if (!m_scaling)
            return packWeights(shape(), weights.values<float>().subspan(first), m_product.strides);
        return packWeights(shape(), weights.values<std::int16_t>().subspan(first), m_product.strides,
                           m_scaling->weightZeroPoints, forExactBytes);
    }

    /// Calls `work(repeat, packed weights)`. A batch of matrices is not kept: it is an activation, new with each run.
    void forEachRepeat(const Frame& frame, bool forExactBytes,
                       const std::function<void(std::int64_t, const PackedWeights&)>& work)
    {
        const auto readWeights = [&] {
            return convert(m_product.weightsOf(frame), m_scaling ? ElementType::Int16 : ElementType::Float32);
        };
        if (const std::int64_t repeats = m_product.repeats(); repeats > 1) {
            const Tensor weights = readWeights();
            for (std::int64_t repeat = 0; repeat < repeats; ++repeat)
                work(repeat, pack(weights, repeat, forExactBytes));
            return;
        }
        Tensors sources{frame.input(m_product.weights)};
        for (const std::size_t position : m_product.weightParameters)
            sources.push_back(frame.input(position));
        // Equal values count as the same: weights that another node dequantizes are a new tensor in each run.
        if (!m_packed || sources != m_packedFrom || forExactBytes != m_packedForExactBytes)
            m_packed = packedOnce(sources, forExactBytes, [&] { return pack(readWeights(), 0, forExactBytes); });
        m_packedForExactBytes = forExactBytes;
        m_packedFrom = std::move(sources);
        work(0, *m_packed);
    }

    std::shared_ptr<const PackedWeights> packedOnce(const Tensors& sources, bool forExactBytes,
                                                    const std::function<PackedWeights()>& make) const
    {
        // No recipe can say what a decoder does.
        if (m_product.decodeWeights)
            return std::make_shared<const PackedWeights>(make());
        const WeightStrides& strides = m_product.strides;
        Shape recipe{shape().groups, shape().groupInputs, shape().groupOutputs, shape().depth(), strides.group,
                     strides.output, strides.tap,         strides.input,        forExactBytes};
        if (m_scaling)
            recipe.insert(recipe.end(), m_scaling->weightZeroPoints.begin(), m_scaling->weightZeroPoints.end());
        return sharedResult({sources.front()}, recipe, [&] { return make(); });
    }

    Tensor runFloats(Frame& frame, const Tensor& input)
    {
        Tensor output = Tensor::uninitialized(m_product.output);
        const bool startsFromBias = m_product.bias != noInput && m_product.sumsStartFromBias();
        const FloatRange range = convolutionFinishes() ? m_product.activation : FloatRange();
        forEachRepeat(frame, false, [&](std::int64_t repeat, const PackedWeights& weights) {
            const FloatConvolution data{inputOfRepeat(input.values<float>(), repeat),
                                        startsFromBias ? frame.in<float>(m_product.bias) : std::span<const float>(),
                                        output.writable<float>().subspan(repeat * shape().outputCount()), range.lowest,
                                        range.highest};
            frame.clipped() += convolve(shape(), weights, data, {frame.arithmetic(), frame.threads()});
        });
        return output;
    }

    /// The bias with a value for each element of a matrix product's output, or of one with channels last.
    Tensor spreadBias(const Tensor& bias) const
    {
        const std::int64_t channels = shape().outputChannels();
        if (!m_product.biasIsPerChannel)
            return copyOfView(bias, StridedView::of(bias.shape()).broadcastTo(m_product.output.shape));
        return copyOfView(bias, {{elementCount(m_product.output.shape) / channels, channels}, {0, 1}});
    }

    /// Whatever the sums still lack.
    void finishFloats(Frame& frame, std::span<float> values) const
    {
        const auto add = [&](const Tensor& addend, float factor) {
            std::ranges::transform(values, addend.values<float>(), values.begin(),
                                   [factor](float value, float more) { return value + factor * more; });
        };
        if (m_product.alpha != 1)
            std::ranges::transform(values, values.begin(), [this](float value) { return m_product.alpha * value; });
        const Tensor& bias = frame.input(m_product.bias);
        if (bias.type() == ElementType::Float32 && (m_scaling || !m_product.sumsStartFromBias()))
            add(spreadBias(bias), m_product.beta);
        if (m_product.residual != noInput)
            add(frame.input(m_product.residual), 1);
        if (m_product.function)
            std::ranges::transform(values, values.begin(), m_product.function);
        frame.clipped() += clampFloats(values, m_product.activation.lowest, m_product.activation.highest);
    }

    /// The sums go to the sink, or without one into `all`.
    void sumInto(Frame& frame, const InputCodes& input, std::span<const std::int32_t> bias, const SumSink& sink,
                 std::span<std::int32_t> all = {})
    {
        ConvOptions options{frame.arithmetic(), frame.threads()};
        // With unsigned weights, x86 kernels widen both operands first.
        options.arithmetic.saturatePairs &= isSignedInteger(frame.input(m_product.weights).type());
        const auto elementBytes = static_cast<std::int64_t>(sizeOf(input.values.type()));
        const auto sumRepeat = [&](std::int64_t repeat, const PackedWeights& weights) {
            const std::int64_t start = repeat * shape().outputCount();
            IntegerConvolution data{inputOfRepeat(input.values.bytes(), repeat, elementBytes), input.values.type(),
                                    input.zeroPoint, bias};
            if (sink)
                data.sink = [&](std::int64_t first, std::span<const std::int32_t> sums) {
                    return sink(start + first, sums);
                };
            else
                data.sums = all.subspan(start);
            frame.clipped() += convolve(shape(), weights, data, options);
        };
        forEachRepeat(frame, elementBytes == 1 && !options.arithmetic.saturatePairs, sumRepeat);
    }

    Tensor allSums(Frame& frame, const InputCodes& input, std::span<const std::int32_t> bias = {})
    {
        Tensor all = Tensor::uninitialized({ElementType::Int32, m_product.output.shape});
        sumInto(frame, input, bias, {}, all.writable<std::int32_t>());
        return all;
    }

    Tensor runIntegers(Frame& frame, const Tensor& input)
    {
        const bool isInDouble = m_scaling->finish == Finish::RoundedDouble;
        if (m_scaling->finish == Finish::WideFixedPoint || (isInDouble && input.type() == ElementType::Int16))
            return finishWide(frame, wideSums(frame, input));
        const InputCodes codes = inputCodesOf(m_product, *m_scaling, input);
        if (isInDouble)
            return finishWide(frame, convert(allSums(frame, codes), ElementType::Int64));
        const Tensor& stored = frame.input(m_product.bias);
        const Tensor bias = isInteger(stored.type()) ? convert(stored, ElementType::Int32) : Tensor();
        const auto start =
            bias && m_product.biasIsPerChannel ? bias.values<std::int32_t>() : std::span<const std::int32_t>();

        if (m_scaling->finish == Finish::FixedPoint) {
            if (!m_requantizer)
                m_requantizer.emplace(m_scaling->multipliers, m_scaling->range);
            Tensor output = Tensor::uninitialized(m_product.output);
            sumInto(frame, codes, start, [&](std::int64_t first, std::span<const std::int32_t> sums) {
                return m_requantizer->store(sums, frame.arithmetic().rounding, output, first);
            });
            return output;
        }
        Tensor sums = allSums(frame, codes, start);
        if (bias && !m_product.biasIsPerChannel) {
            const std::span<std::uint32_t> wrapping = sums.writable<std::uint32_t>();
            std::ranges::transform(wrapping, spreadBias(bias).values<std::uint32_t>(), wrapping.begin(), std::plus());
        }
        return m_scaling->finish == Finish::Sums ? sums : scaleInFloat(frame, codes, sums.values<std::int32_t>());
    }

    Tensor scaleInFloat(Frame& frame, const InputCodes& input, std::span<const std::int32_t> sums) const
    {
        Tensor output = Tensor::uninitialized(m_product.output);
        const std::int64_t channels = shape().outputChannels();
        const std::int64_t rows = shape().outputPixels();
        const std::int64_t rowsTogether = input.scales.size() == 1 ? output.count() / channels : input.rowsPerScale;
        std::vector<float> factors(channels);
        for (std::int64_t row = 0; row * channels < output.count(); row += rowsTogether) {
            const float inputScale = input.scaleOf(offsetAt(m_product.inputMatrices, row / rows) * rows + row % rows);
            for (std::int64_t c = 0; c < channels; ++c)
                factors[c] = m_scaling->factor(inputScale, c);
            const std::int64_t first = row * channels;
            const std::span<const std::int32_t> part = sums.subspan(first, rowsTogether * channels);
            if (m_scaling->finish == Finish::RoundedFloat) {
                frame.clipped() +=
                    scaleAndRound(part, factors, m_scaling->range, output.writable<std::uint8_t>().subspan(first));
                continue;
            }
            for (std::int64_t i = 0; i < std::ssize(part); i += channels)
                std::ranges::transform(part.subspan(i), factors, &output.writable<float>()[first + i],
                                       std::multiplies());
        }
        return output;
    }

    /// The high and the low bytes of 16-bit inputs are summed apart, so that each sum fits the 32-bit kernels.
    Tensor wideSums(Frame& frame, const Tensor& input)
    {
        constexpr std::int64_t deepestExactSum = std::numeric_limits<std::int32_t>::max() / (255 * 255);
        if (sizeOf(frame.input(m_product.weights).type()) > 1 || shape().depth() > deepestExactSum)
            return plainSums<std::uint64_t>(m_product, frame);
        const auto sumsOfPart = [&](auto partOf) {
            Tensor part = Tensor::uninitialized({ElementType::Int16, input.shape()});
            std::ranges::transform(input.values<std::int16_t>(), part.writable<std::int16_t>().begin(), partOf);
            return allSums(frame, {part});
        };
        const Tensor high = sumsOfPart([](std::int16_t code) { return static_cast<std::int16_t>(code >> 8); });
        const Tensor low = sumsOfPart([](std::int16_t code) { return static_cast<std::int16_t>(code & 0xFF); });
        Tensor sums = Tensor::uninitialized({ElementType::Int64, high.shape()});
        std::ranges::transform(high.values<std::int32_t>(), low.values<std::int32_t>(),
                               sums.writable<std::int64_t>().begin(),
                               [](std::int64_t upper, std::int64_t lower) { return upper * 256 + lower; });
        return sums;
    }

    Tensor finishWide(Frame& frame, const Tensor& sums) const
    {
        const std::int64_t channels = shape().outputChannels();
        const std::vector<std::int64_t> bias =
            m_product.bias == noInput ? std::vector<std::int64_t>(channels) : toIntegers(frame.input(m_product.bias));
        Tensor output = Tensor::uninitialized({ElementType::Int16, m_product.output.shape});
        const std::span<const std::uint64_t> wrapping = sums.values<std::uint64_t>();
        const std::span<std::int16_t> codes = output.writable<std::int16_t>();
        for (std::int64_t first = 0; first < output.count(); first += channels) {
            for (std::int64_t c = 0; c < channels; ++c) {
                const auto sum = static_cast<std::int64_t>(wrapping[first + c] + bias[c]);
                const std::int64_t steps = m_scaling->finish == Finish::RoundedDouble
                                               ? std::llround(static_cast<double>(sum) * m_scaling->doubleFactor(c))
                                               : m_scaling->multipliers[c].applyWide(sum);
                codes[first + c] = static_cast<std::int16_t>(m_scaling->range.store(steps, frame.clipped()));
            }
        }
        return convert(output, m_product.output.type);
    }

    Product m_product;
    /// Of the current run.
    std::shared_ptr<const ProductScaling> m_scaling;
    Tensors m_packedFrom;
    bool m_packedForExactBytes = false;
    std::shared_ptr<const PackedWeights> m_packed;
    /// Only TFLite scales in fixed point, and its scales never change.
    std::optional<Requantizer> m_requantizer;
};

} // namespace

InputCodes inputCodesOf(const Product& product, const ProductScaling& scaling, const Tensor& input)
{
    if (!product.dynamic) {
        const std::vector<std::int32_t>& zeroPoints = scaling.inputZeroPoints;
        if (zeroPoints.size() == 1)
            return {input, zeroPoints.front(), scaling.inputScales};
        return {centred(input, zeroPoints, product.shape.inputChannels()), 0, scaling.inputScales};
    }
    const ConvShape& shape = product.shape;
    const std::int64_t rows = input.count() / std::max<std::int64_t>(shape.inputCount(), 1) * shape.outputPixels();
    const std::int64_t runs = product.dynamicPixels > 0 ? std::max<std::int64_t>(rows / product.dynamicPixels, 1) : 1;
    const DynamicCodes made = quantizeDynamically(input.values<float>(), runs, *product.dynamic);
    if (runs == 1)
        return {made.codes, made.zeroPoints.front(), made.scales};
    return {centred(made.codes, made.zeroPoints, input.count() / runs), 0, made.scales, product.dynamicPixels};
}

Kernel kernelOf(Product product)
{
    std::vector<TensorSpec> outputs{product.output};
    return {std::move(outputs), ProductKernel(std::move(product))};
}

Tensor runInside(const Kernel& kernel, std::span<const Tensor> inputs, const Frame& outer)
{
    Frame frame(inputs, kernel.outputs, outer.arithmetic(), outer.threads());
    kernel.run(frame);
    return frame.takeOutputs().front();
}

} // namespace layerscope
