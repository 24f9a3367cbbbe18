#include "engine/operators/elementwise.h"
#include "engine/operators/families.h"

namespace layerscope {
namespace {

using FloatFunction = std::function<float(float)>;
using enum Curve::Kind;

constexpr float infinity = std::numeric_limits<float>::infinity();

float coefficient(const NodeView& node, std::string_view name, double fallback)
{
    return static_cast<float>(node.attributes().number(name, fallback));
}

bool hasWords(const NodeView& node)
{
    return node.input(0).type == ElementType::Int16;
}

/// `steps` takes a code without its zero point.
Kernel mappingCodes(const NodeView& node, const CodeScales& scales,
                    std::function<std::int64_t(std::int32_t, Rounding)> steps)
{
    return computing(declaredSpec(node, node.input(0).shape), [scales, steps = std::move(steps)](Frame& frame) {
        const Rounding rounding = frame.arithmetic().rounding;
        return mapCodes([&](std::int32_t x) { return steps(x, rounding); }, scales.operand(frame), scales.codes,
                        workersOf(frame));
    });
}

/// Dequantizes, applies the function in float32 and quantizes, as TFLite does to fill its 8-bit tables.
Kernel throughFloats(const NodeView& node, const FloatFunction& function)
{
    const CodeScales scales(node);
    return mappingCodes(node, scales, [=](std::int32_t x, Rounding) {
        return wholeSteps(std::round(function(scales.input.scale * static_cast<float>(x)) * (1 / scales.output.scale)));
    });
}

/// TFLite has a table for each width: exact for 8 bits, interpolated for 16.
Kernel tabulated(const NodeView& node, const FloatFunction& function)
{
    if (!hasWords(node))
        return throughFloats(node, function);
    const CodeScales scales(node);
    const auto realOf = [&](int code) {
        return scales.input.scale * static_cast<float>(code - scales.input.zeroPoint);
    };
    const PiecewiseTable table(function, realOf(-32768), realOf(32767), scales.output.scale);
    return mappingCodes(node, scales, [=](std::int32_t x, Rounding) { return table(x + scales.input.zeroPoint); });
}

Kernel mappingReals(const NodeView& node, const RealFunction& function)
{
    if (worksOnCodes(node))
        return throughFloats(node, [=](float x) { return static_cast<float>(function(x)); });
    return computingLikeInput(node, [=](Frame& frame) { return mapReals(function, frame.input(0), workersOf(frame)); });
}

Kernel mappingCurve(const NodeView& node, Curve curve)
{
    if (worksOnCodes(node))
        return curve.kind == Sqrt || curve.kind == Square ? throughFloats(node, curve) : tabulated(node, curve);
    return computingLikeInput(node, [=](Frame& frame) { return mapCurve(curve, frame.input(0), workersOf(frame)); });
}

/// For functions that must be exact on 64-bit integers: `function(x, constant)`.
Kernel combiningWith(const NodeView& node, const BinaryFunction& function, double constant)
{
    requireDefined(function, node.input(0).type);
    return computingLikeInput(node, [&function, other = scalarOf(ElementType::Float64, constant)](Frame& frame) {
        return combine(function, frame.input(0), other, workersOf(frame));
    });
}

Kernel testing(const NodeView& node, const RealFunction& holds)
{
    requireFloat(node.input(0), "the input");
    return computing({ElementType::Bool, node.input(0).shape}, [=](Frame& frame) {
        return convert(mapReals(holds, convert(frame.input(0), ElementType::Float64), workersOf(frame)),
                       ElementType::Bool);
    });
}

/// Codes on one scale for each sign of the input.
Kernel rescaling(const NodeView& node, float negativeSlope, FloatRange limits = {})
{
    const CodeScales scales(node, limits);
    const Multiplier above = Multiplier::of(scales.input.scale / scales.output.scale);
    const Multiplier below = Multiplier::of(scales.input.scale * negativeSlope / scales.output.scale);
    return mappingCodes(node, scales,
                        [=](std::int32_t x, Rounding rounding) { return (x < 0 ? below : above).apply(x, rounding); });
}

Kernel clamping(const NodeView& node, FloatRange limits)
{
    if (worksOnCodes(node))
        return rescaling(node, 1, limits);
    const Tensor lowest = scalarOf(ElementType::Float32, limits.lowest);
    const Tensor highest = scalarOf(ElementType::Float32, limits.highest);
    return computingLikeInput(node,
                              [=](Frame& frame) { return clamped(frame.input(0), lowest, highest, workersOf(frame)); });
}

template <double (*function)(double)>
Kernel prepareReal(const NodeView& node)
{
    return mappingReals(node, function);
}

template <Curve::Kind kind>
Kernel prepareCurve(const NodeView& node)
{
    return mappingCurve(node, {kind});
}

template <int lowest, int highest>
Kernel prepareBoundedRelu(const NodeView& node)
{
    return clamping(node, {lowest, highest});
}

double signOf(double x)
{
    return x > 0 ? 1 : x < 0 ? -1 : x;
}

double softplus(double x)
{
    return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

double softsign(double x)
{
    return x / (1 + std::abs(x));
}

double mish(double x)
{
    return x * std::tanh(softplus(x));
}

Kernel prepareRelu(const NodeView& node)
{
    return clamping(node, {.lowest = 0});
}

Kernel prepareClip(const NodeView& node)
{
    if (node.version() < 11)
        return clamping(node, {coefficient(node, "min", -infinity), coefficient(node, "max", infinity)});
    const ElementType type = sharedInputType(node);
    for (const std::size_t position : {1, 2}) {
        if (node.hasInput(position))
            requireOneElement(node.input(position), type, position == 1 ? "min" : "max");
    }
    return computingLikeInput(node, [type](Frame& frame) {
        const auto limit = [&](std::size_t i) { return frame.input(i) ? frame.input(i) : extremeOf(type, i == 2); };
        return clamped(frame.input(0), limit(1), limit(2), workersOf(frame));
    });
}

Kernel prepareLeakyRelu(const NodeView& node)
{
    const float alpha = coefficient(node, "alpha", node.isTfLite() ? 0 : 0.01);
    return worksOnCodes(node) ? rescaling(node, alpha) : mappingCurve(node, {LeakyRelu, alpha});
}

Kernel prepareAbs(const NodeView& node)
{
    if (!worksOnCodes(node)) {
        return isFloat(node.input(0).type) ? mappingCurve(node, {Abs}) : combiningWith(node, binary::prelu, -1);
    }
    const CodeScales scales(node);
    const Multiplier factor = Multiplier::of(scales.input.scale / scales.output.scale);
    return mappingCodes(node, scales,
                        [=](std::int32_t x, Rounding rounding) { return factor.apply(std::abs(x), rounding); });
}

Kernel prepareNegate(const NodeView& node)
{
    return worksOnCodes(node) ? throughFloats(node, std::negate<float>()) : combiningWith(node, binary::multiply, -1);
}

Kernel prepareSquare(const NodeView& node)
{
    if (worksOnCodes(node) || isFloat(node.input(0).type))
        return mappingCurve(node, {Square});
    return combiningWith(node, binary::power, 2);
}

Kernel prepareLogicalNot(const NodeView& node)
{
    requireType(node.input(0), {ElementType::Bool}, "the input");
    return combiningWith(node, binary::equal, 0);
}

Kernel prepareBitwiseNot(const NodeView& node)
{
    return combiningWith(node, binary::bitXor, -1);
}

template <Curve::Kind kind>
Kernel prepareSigmoid(const NodeView& node)
{
    if (!worksOnCodes(node) || !hasWords(node))
        return mappingCurve(node, {kind});
    const CodeScales scales(node);
    require(std::abs(std::log2(scales.output.scale) + 15) < 1e-3, "the output's scale is {}, expected 1/32768",
            scales.output.scale);
    const FixedSigmoid function(scales.input.scale, kind == Tanh);
    return mappingCodes(node, scales, [=](std::int32_t x, Rounding) { return function(x); });
}

Kernel prepareHardSwish(const NodeView& node)
{
    if (!worksOnCodes(node) || hasWords(node))
        return mappingCurve(node, {HardSwish});
    const CodeScales scales(node);
    const FixedHardSwish function(scales.input.scale, scales.output.scale);
    return mappingCodes(node, scales, [=](std::int32_t x, Rounding) { return function(x); });
}

Kernel prepareLog(const NodeView& node)
{
    if (!worksOnCodes(node))
        return prepareReal<std::log>(node);
    const CodeScales scales(node);
    const float lowest = static_cast<float>(scales.codes.range.lowest - scales.output.zeroPoint) * scales.output.scale;
    return tabulated(node, [=](float x) { return x > 0 ? std::log(x) : lowest; });
}

Kernel prepareRsqrt(const NodeView& node)
{
    if (!worksOnCodes(node))
        return mappingReals(node, [](double x) { return 1 / std::sqrt(x); });
    const CodeScales scales(node);
    const std::int64_t mostSteps = scales.codes.range.highest - scales.output.zeroPoint;
    if (hasWords(node)) {
        const float highest = static_cast<float>(mostSteps) * scales.output.scale;
        return tabulated(node, [=](float x) { return x > 0 ? 1 / std::sqrt(x) : highest; });
    }
    constexpr int fractionBits = 20;
    Multiplier factor = Multiplier::of(1.0 / (std::sqrt(scales.input.scale) * scales.output.scale));
    factor.exponent = std::max(factor.exponent - fractionBits, -31);
    return mappingCodes(node, scales, [=](std::int32_t x, Rounding rounding) -> std::int64_t {
        if (x <= 0)
            return mostSteps + 1;
        Multiplier root = inverseSquareRoot(x);
        root.exponent += fractionBits;
        return factor.apply(root.apply(1, rounding), rounding);
    });
}

Kernel prepareElu(const NodeView& node)
{
    if (worksOnCodes(node))
        return throughFloats(node, [](float x) { return x < 0 ? std::expm1(x) : x; });
    return mappingReals(
        node, [alpha = coefficient(node, "alpha", 1)](double x) { return x < 0 ? alpha * std::expm1(x) : x; });
}

Kernel prepareSelu(const NodeView& node)
{
    const double alpha = coefficient(node, "alpha", 1.6732632423543772);
    const double gamma = coefficient(node, "gamma", 1.0507009873554805);
    return mappingReals(node, [=](double x) { return gamma * (x < 0 ? alpha * std::expm1(x) : x); });
}

Kernel prepareCelu(const NodeView& node)
{
    const double alpha = coefficient(node, "alpha", 1);
    return mappingReals(node, [=](double x) { return x < 0 ? alpha * std::expm1(x / alpha) : x; });
}

Kernel prepareThresholdedRelu(const NodeView& node)
{
    return mappingReals(node, [alpha = coefficient(node, "alpha", 1)](double x) { return x > alpha ? x : 0; });
}

Kernel prepareShrink(const NodeView& node)
{
    const double bias = coefficient(node, "bias", 0);
    const double limit = coefficient(node, "lambd", 0.5);
    return mappingReals(node, [=](double x) { return x < -limit ? x + bias : x > limit ? x - bias : 0; });
}

Kernel prepareHardSigmoid(const NodeView& node)
{
    return mappingCurve(node, {HardSigmoid, coefficient(node, "alpha", 0.2), coefficient(node, "beta", 0.5)});
}

Kernel prepareSwish(const NodeView& node)
{
    return mappingCurve(node, {Swish, coefficient(node, "alpha", 1)});
}

Kernel prepareQuickGelu(const NodeView& node)
{
    return mappingCurve(node, {Swish, coefficient(node, "alpha", 1.702)});
}

Kernel prepareGelu(const NodeView& node)
{
    const bool byTanh =
        node.isTfLite() ? node.attributes().flag("approximate") : choiceOf(node, "approximate", {"none", "tanh"}) == 1;
    return mappingCurve(node, {byTanh ? GeluByTanh : Gelu});
}

template <Curve::Kind kind>
Kernel prepareBiasedGelu(const NodeView& node)
{
    if (node.hasInput(1))
        requireBroadcastsTo(node.input(1), node.input(0).shape, "the bias");
    return computingLikeInput(node, [](Frame& frame) {
        const Tensor& bias = frame.input(1);
        const Tensor sum = bias ? combine(binary::add, frame.input(0), bias, workersOf(frame)) : frame.input(0);
        return mapCurve({kind}, sum, workersOf(frame));
    });
}

/// The curve of the first input, times the second.
Kernel gating(const NodeView& node, Curve curve)
{
    requireFloat(node.input(0), "the gate");
    sharedInputType(node);
    requireDimensions(node.input(1), node.input(0).shape, "the second input");
    return computingLikeInput(node, [=](Frame& frame) {
        const Tensor gate = mapCurve(curve, frame.input(0), workersOf(frame));
        return combine(binary::multiply, gate, frame.input(1), workersOf(frame));
    });
}

Kernel prepareGeGlu(const NodeView& node)
{
    return gating(node, {choiceOf(node, "approximate", {"none", "tanh"}) == 1 ? GeluByTanh : Gelu});
}

Kernel prepareSwiGlu(const NodeView& node)
{
    return gating(node, {Swish, coefficient(node, "alpha", 1)});
}

Kernel prepareIsNan(const NodeView& node)
{
    return testing(node, [](double x) { return std::isnan(x); });
}

Kernel prepareIsInf(const NodeView& node)
{
    const bool negative = node.attributes().flag("detect_negative", true);
    const bool positive = node.attributes().flag("detect_positive", true);
    return testing(node, [=](double x) { return std::isinf(x) && (x < 0 ? negative : positive); });
}

Kernel prepareBucketize(const NodeView& node)
{
    const std::vector<double> boundaries = node.attributes().numbers("boundaries");
    require(std::ranges::is_sorted(boundaries), "the boundaries are out of order, expected them sorted");
    return computing({ElementType::Int32, node.input(0).shape}, [=](Frame& frame) {
        const auto bucketOf = [&](double x) { return std::ranges::upper_bound(boundaries, x) - boundaries.begin(); };
        return convert(mapReals(bucketOf, convert(frame.input(0), ElementType::Float64), workersOf(frame)),
                       ElementType::Int32);
    });
}

Kernel mappingComplex(const NodeView& node, double (*function)(double real, double imaginary))
{
    requireType(node.input(0), {ElementType::Complex64, ElementType::Complex128}, "the input");
    const ElementType type = partTypeOf(node.input(0).type);
    return computing({type, node.input(0).shape}, [=](Frame& frame) {
        const std::int64_t count = frame.input(0).count();
        const std::vector<double> parts = toDoubles(frame.input(0).reinterpreted({type, {count, 2}}));
        std::vector<double> results(count);
        for (std::int64_t i = 0; i < count; ++i)
            results[i] = function(parts[2 * i], parts[2 * i + 1]);
        return convert(Tensor::of({count}, results), type);
    });
}

template <bool imaginary>
Kernel prepareComplexPart(const NodeView& node)
{
    return mappingComplex(node, [](double first, double second) { return imaginary ? second : first; });
}

Kernel prepareComplexAbs(const NodeView& node)
{
    return mappingComplex(node, std::hypot);
}

constexpr OpDefinition definitions[] = {
    {Format::TfLite, "ABS", {1}, prepareAbs},
    {Format::TfLite, "BUCKETIZE", {1}, prepareBucketize},
    {Format::TfLite, "CEIL", {1}, prepareReal<std::ceil>},
    {Format::TfLite, "COMPLEX_ABS", {1}, prepareComplexAbs},
    {Format::TfLite, "COS", {1}, prepareReal<std::cos>},
    {Format::TfLite, "ELU", {1}, prepareElu},
    {Format::TfLite, "EXP", {1}, prepareCurve<Exp>},
    {Format::TfLite, "FLOOR", {1}, prepareReal<std::floor>},
    {Format::TfLite, "GELU", {1}, prepareGelu},
    {Format::TfLite, "HARD_SWISH", {1}, prepareHardSwish},
    {Format::TfLite, "IMAG", {1}, prepareComplexPart<true>},
    {Format::TfLite, "LEAKY_RELU", {1}, prepareLeakyRelu},
    {Format::TfLite, "LOG", {1}, prepareLog},
    {Format::TfLite, "LOGICAL_NOT", {1}, prepareLogicalNot},
    {Format::TfLite, "LOGISTIC", {1}, prepareSigmoid<Sigmoid>},
    {Format::TfLite, "NEG", {1}, prepareNegate},
    {Format::TfLite, "REAL", {1}, prepareComplexPart<false>},
    {Format::TfLite, "RELU", {1}, prepareRelu},
    {Format::TfLite, "RELU6", {1}, prepareBoundedRelu<0, 6>},
    {Format::TfLite, "RELU_0_TO_1", {1}, prepareBoundedRelu<0, 1>},
    {Format::TfLite, "RELU_N1_TO_1", {1}, prepareBoundedRelu<-1, 1>},
    {Format::TfLite, "ROUND", {1}, prepareReal<std::rint>},
    {Format::TfLite, "RSQRT", {1}, prepareRsqrt},
    {Format::TfLite, "SIGN", {1}, prepareReal<signOf>},
    {Format::TfLite, "SIN", {1}, prepareReal<std::sin>},
    {Format::TfLite, "SQRT", {1}, prepareCurve<Sqrt>},
    {Format::TfLite, "SQUARE", {1}, prepareSquare},
    {Format::TfLite, "STABLEHLO_ABS", {1}, prepareAbs},
    {Format::TfLite, "STABLEHLO_CBRT", {1}, prepareReal<std::cbrt>},
    {Format::TfLite, "STABLEHLO_COSINE", {1}, prepareReal<std::cos>},
    {Format::TfLite, "STABLEHLO_EXPONENTIAL", {1}, prepareCurve<Exp>},
    {Format::TfLite, "STABLEHLO_FLOOR", {1}, prepareReal<std::floor>},
    {Format::TfLite, "STABLEHLO_LOG", {1}, prepareLog},
    {Format::TfLite, "STABLEHLO_LOGISTIC", {1}, prepareSigmoid<Sigmoid>},
    {Format::TfLite, "STABLEHLO_NEGATE", {1}, prepareNegate},
    {Format::TfLite, "STABLEHLO_RSQRT", {1}, prepareRsqrt},
    {Format::TfLite, "STABLEHLO_TANH", {1}, prepareSigmoid<Tanh>},
    {Format::TfLite, "TANH", {1}, prepareSigmoid<Tanh>},
    {Format::Onnx, "Abs", {1}, prepareAbs},
    {Format::Onnx, "Acos", {1}, prepareReal<std::acos>},
    {Format::Onnx, "Acosh", {1}, prepareReal<std::acosh>},
    {Format::Onnx, "Asin", {1}, prepareReal<std::asin>},
    {Format::Onnx, "Asinh", {1}, prepareReal<std::asinh>},
    {Format::Onnx, "Atan", {1}, prepareReal<std::atan>},
    {Format::Onnx, "Atanh", {1}, prepareReal<std::atanh>},
    {Format::Onnx, "BitwiseNot", {1}, prepareBitwiseNot},
    {Format::Onnx, "Ceil", {1}, prepareReal<std::ceil>},
    {Format::Onnx, "Celu", {1}, prepareCelu},
    {Format::Onnx, "Clip", {1, 3}, prepareClip},
    {Format::Onnx, "Cos", {1}, prepareReal<std::cos>},
    {Format::Onnx, "Cosh", {1}, prepareReal<std::cosh>},
    {Format::Onnx, "Elu", {1}, prepareElu},
    {Format::Onnx, "Erf", {1}, prepareCurve<Erf>},
    {Format::Onnx, "Exp", {1}, prepareCurve<Exp>},
    {Format::Onnx, "Expm1", {1}, prepareReal<std::expm1>},
    {Format::Onnx, "Floor", {1}, prepareReal<std::floor>},
    {Format::Onnx, "GeGLU", {2}, prepareGeGlu},
    {Format::Onnx, "Gelu", {1}, prepareGelu},
    {Format::Onnx, "HardSigmoid", {1}, prepareHardSigmoid},
    {Format::Onnx, "HardSwish", {1}, prepareHardSwish},
    {Format::Onnx, "IsInf", {1}, prepareIsInf},
    {Format::Onnx, "IsNaN", {1}, prepareIsNan},
    {Format::Onnx, "LeakyRelu", {1}, prepareLeakyRelu},
    {Format::Onnx, "Log", {1}, prepareLog},
    {Format::Onnx, "Log1p", {1}, prepareReal<std::log1p>},
    {Format::Onnx, "Mish", {1}, prepareReal<mish>},
    {Format::Onnx, "Neg", {1}, prepareNegate},
    {Format::Onnx, "Not", {1}, prepareLogicalNot},
    {Format::Onnx, "Reciprocal", {1}, prepareCurve<Reciprocal>},
    {Format::Onnx, "Relu", {1}, prepareRelu},
    {Format::Onnx, "Round", {1}, prepareReal<std::rint>},
    {Format::Onnx, "Selu", {1}, prepareSelu},
    {Format::Onnx, "Shrink", {1}, prepareShrink},
    {Format::Onnx, "Sigmoid", {1}, prepareSigmoid<Sigmoid>},
    {Format::Onnx, "Sign", {1}, prepareReal<signOf>},
    {Format::Onnx, "Sin", {1}, prepareReal<std::sin>},
    {Format::Onnx, "Sinh", {1}, prepareReal<std::sinh>},
    {Format::Onnx, "Softplus", {1}, prepareReal<softplus>},
    {Format::Onnx, "Softsign", {1}, prepareReal<softsign>},
    {Format::Onnx, "Sqrt", {1}, prepareCurve<Sqrt>},
    {Format::Onnx, "SwiGLU", {2}, prepareSwiGlu},
    {Format::Onnx, "Swish", {1}, prepareSwish},
    {Format::Onnx, "Tan", {1}, prepareReal<std::tan>},
    {Format::Onnx, "Tanh", {1}, prepareSigmoid<Tanh>},
    {Format::Onnx, "ThresholdedRelu", {1}, prepareThresholdedRelu},
    {Format::Onnx, "com.microsoft.BiasGelu", {2}, prepareBiasedGelu<Gelu>},
    {Format::Onnx, "com.microsoft.FastGelu", {1, 2}, prepareBiasedGelu<GeluByTanh>},
    {Format::Onnx, "com.microsoft.Gelu", {1}, prepareCurve<Gelu>},
    {Format::Onnx, "com.microsoft.QuickGelu", {1}, prepareQuickGelu},
};

} // namespace

OpTable unaryOperators()
{
    return definitions;
}

} // namespace layerscope
