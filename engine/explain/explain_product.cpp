#include "engine/explain/working.h"
#include "engine/kernels/products/tiles.h"
#include "engine/operators/registry.h"
#include "engine/operators/shared/product.h"
#include "engine/runtime/fused_product.h"
#include "model/base/text.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

float roundedToHalf(float value)
{
    return decodeSmallFloat(ElementType::Float16, encodeSmallFloat(ElementType::Float16, value, Overflow::NonFinite));
}

/// What x86 loses of Σ input × weight by holding each pair of products in 16 bits. It counts inputs from `lowestCode`.
std::int64_t lostInPairs(std::span<const ExplainedProduct> products, double lowestCode, double weightZeroPoint)
{
    double lost = 0;
    for (std::size_t first = 0; first < products.size(); first += 2) {
        double pair = 0;
        for (const ExplainedProduct& each : products.subspan(first, std::min<std::size_t>(2, products.size() - first)))
            pair += (each.input.value - lowestCode) * (each.weight.value - weightZeroPoint);
        lost += pair - std::clamp(pair, -32768.0, 32767.0);
    }
    return static_cast<std::int64_t>(lost);
}

class ProductExplainer {
public:
    ProductExplainer(const NodeValues& values, Product product, std::int64_t element, Explanation& explanation)
        : m_values(values), m_frame(values.frame), m_product(std::move(product)), m_element(element),
          m_terms(termsOf(m_product, element)), m_weights(m_product.weightsOf(m_frame)),
          m_products(explanation.products), m_working(explanation, m_frame.arithmetic().rounding)
    {
        explanation.inputTensor = values.node.node().input(m_product.input);
        explanation.inputShape = m_frame.input(m_product.input).shape();
        explanation.weightShape = m_weights.shape();
    }

    void explain()
    {
        if (m_product.scaling) {
            explainIntegers(*m_product.scaling(m_frame));
            return;
        }
        requireType(m_product.output, {ElementType::Float32}, "the output");
        finishFloat(sumFloats(), m_product.sumsStartFromBias());
    }

private:
    const Tensor& biasTensor() const { return m_frame.input(m_product.bias); }
    double bias() const { return storedValueAt(biasTensor(), biasIndexOf(m_product, biasTensor().shape(), m_element)); }
    std::string sumName() const { return "Sum of " + plural(std::ssize(m_terms.all), "product"); }

    float sumFloats()
    {
        const Tensor input = m_product.inputOf(m_frame);
        const Tensor inputCodes = m_values.codesBehind(m_product.input);
        const Tensor weightCodes = m_values.codesBehind(m_product.weights);
        const bool skipsPadding = m_product.shape.isDepthwise() || m_product.shape.window.transposed;
        const bool fused = fusesMultiplyAdd();
        const bool half = m_frame.arithmetic().halfAccumulators;
        const bool startsFromBias = biasTensor() && m_product.sumsStartFromBias();
        float sum = startsFromBias ? m_working.note("Bias", static_cast<float>(bias()), "where the sum starts") : 0;
        for (const Term& term : m_terms.all) {
            const Factor x = term.input == noIndex ? Factor() : factorAt(input, term.input, inputCodes);
            const Factor w = factorAt(m_weights, term.weight, weightCodes);
            const auto a = static_cast<float>(x.value);
            const auto b = static_cast<float>(w.value);
            if (term.input != noIndex || !skipsPadding) {
                sum = fused ? std::fma(a, b, sum) : a * b + sum;
                sum = half ? roundedToHalf(sum) : sum;
            }
            m_products.push_back({x, w, a * b, sum});
        }
        return m_working.note(sumName(), sum,
                              fmt::format("{}Σ input × weight, rounded to {} after each",
                                          startsFromBias ? "bias + " : "", half ? "float16" : "float32"));
    }

    void finishFloat(float value, bool hasItsBias)
    {
        if (m_product.alpha != 1)
            value = m_working.note("Multiply by alpha", m_product.alpha * value, "{} × {}", value, m_product.alpha);
        if (biasTensor().type() == ElementType::Float32 && !hasItsBias) {
            value = m_working.note("Add the bias", value + m_product.beta * static_cast<float>(bias()),
                                   m_product.beta == 1 ? "{} + {}" : "{} + {} × {}", value, bias(), m_product.beta);
        }
        if (m_product.residual != noInput) {
            const float residual = m_frame.in<float>(m_product.residual)[m_element];
            value = m_working.note("Add the residual", value + residual, "{} + {}", value, residual);
        }
        if (m_product.function)
            value = m_working.note("Activation", m_product.function(value), "the fused function of {}", value);
        m_working.activate(value, m_product.activation);
    }

    InputCodes inputCodes(const ProductScaling& scaling) const
    {
        const Tensor& input = m_frame.input(m_product.input);
        if (m_product.inputOrder == Channels::Last)
            return inputCodesOf(m_product, scaling, input);
        const std::int64_t channels = m_product.shape.inputChannels();
        const std::int64_t pixels = m_product.shape.window.inputPixels();
        InputCodes codes = inputCodesOf(m_product, scaling, withChannelsLast(input, channels, pixels));
        codes.values = withChannelsFirst(codes.values, channels, pixels);
        return codes;
    }

    std::int64_t sumCodes(const InputCodes& input, std::int32_t weightZeroPoint)
    {
        std::int64_t sum = 0;
        for (const Term& term : m_terms.all) {
            const Factor x = term.input == noIndex ? Factor{.value = static_cast<double>(input.zeroPoint)}
                                                   : factorAt(input.values, term.input);
            const Factor w = factorAt(m_weights, term.weight);
            const double product = (x.value - input.zeroPoint) * (w.value - weightZeroPoint);
            sum += static_cast<std::int64_t>(product);
            m_products.push_back({x, w, product, static_cast<double>(sum)});
        }
        m_working.note(sumName(), sum,
                       weightZeroPoint == 0 ? "Σ (input − {}) × weight" : "Σ (input − {}) × (weight − {})",
                       input.zeroPoint, weightZeroPoint);

        const bool hasPairs = sizeOf(input.values.type()) == 1 && !m_product.shape.isDepthwise() &&
                              isSignedInteger(m_frame.input(m_product.weights).type());
        if (!hasPairs || !m_frame.arithmetic().saturatePairs)
            return sum;
        const std::int64_t lost =
            lostInPairs(m_products, static_cast<double>(codeRangeOf(input.values.type()).lowest), weightZeroPoint);
        m_working.note("Saturate pairs", sum - lost, "{} − {}, lost where two products overflow 16 bits", sum, lost);
        m_working.markClipped(lost != 0);
        return sum - lost;
    }

    void explainIntegers(const ProductScaling& scaling)
    {
        const std::int64_t channel = m_terms.channel;
        const InputCodes input = inputCodes(scaling);
        const float inputScale = input.scaleOf(m_terms.row);
        if (m_product.dynamic)
            m_working.note("Quantize the input", inputScale, "the scale that its own range gives");
        std::int64_t sum = sumCodes(input, scaling.weightZeroPoints[channel]);
        if (isInteger(biasTensor().type())) {
            const auto addend = static_cast<std::int64_t>(std::clamp(bias(), -0x1p62, 0x1p62));
            sum = m_working.note("Add the bias", sum + addend, "{} + {}", sum, addend);
        }
        const std::string origin =
            fmt::format("input scale {} × weight scale {} ÷ output scale {}", exactText(inputScale),
                        exactText(scaling.weightScales[channel]), exactText(scaling.outputScale));
        if (scaling.finish == Finish::WideFixedPoint) {
            m_working.store(m_working.scaleWide(sum, scaling.multipliers[channel], origin), scaling.range);
            return;
        }
        if (scaling.finish == Finish::RoundedDouble) {
            const double factor = m_working.note("Multiplier", scaling.doubleFactor(channel), origin);
            const double scaled =
                m_working.note("Multiply", static_cast<double>(sum) * factor, "{} × {}, in float64", sum, factor);
            m_working.store(
                m_working.note("Round", std::int64_t{std::llround(scaled)}, "{}, halves away from zero", scaled),
                scaling.range);
            return;
        }
        const auto narrow = static_cast<std::int32_t>(sum);
        if (narrow != sum) {
            m_working.note("Overflow", narrow, "{} wraps around in 32 bits", sum);
            m_working.markClipped(true);
        }
        if (scaling.finish == Finish::FixedPoint) {
            m_working.store(m_working.scale(narrow, scaling.multipliers[channel], origin), scaling.range);
        } else if (scaling.finish != Finish::Sums) {
            const float factor = m_working.note("Multiplier", scaling.factor(inputScale, channel), origin);
            const float scaled = m_working.note("Multiply", narrow * factor, "{} × {}, in float32", narrow, factor);
            scaling.finish == Finish::Real ? finishFloat(scaled, false) : m_working.storeRounded(scaled, scaling.range);
        }
    }

    const NodeValues& m_values;
    const Frame& m_frame;
    Product m_product;
    std::int64_t m_element;
    Terms m_terms;
    Tensor m_weights;
    std::vector<ExplainedProduct>& m_products;
    Working m_working;
};

} // namespace

bool explainProduct(const NodeValues& values, std::int64_t element, Explanation& explanation)
{
    const OpDefinition* definition = findOperator(&values.node.format(), values.node.node());
    if (!definition || !definition->describe)
        return false;
    Product product = definition->describe(values.node);
    require(element < elementCount(product.output.shape), "its inputs give the shape {}, which lacks this element",
            shapeText(product.output.shape));
    Tensors operands;
    for (std::size_t position = 0; position < values.node.inputCount(); ++position)
        operands.push_back(values.frame.input(position));
    const Arithmetic& arithmetic = values.frame.arithmetic();
    if (const auto codes =
            arithmetic.saturatePairs ? bytesOfProduct(values.node.graph(), values.node.node(), operands) : std::nullopt)
        fuseProduct(product, operands, *codes);
    const Frame frame(operands, {}, arithmetic, 1);
    ProductExplainer({values.node, frame, values.valueOf}, std::move(product), element, explanation).explain();
    return true;
}

} // namespace layerscope
