#include "engine/operators/shared/unary.h"

#include "engine/kernels/elementwise/vector_convert.h"

namespace layerscope {
namespace {

using enum Curve::Kind;

/// Dequantizes, applies the function in float32 and quantizes, as TFLite does to fill its 8-bit tables.
Kernel throughFloats(const NodeView& node, const FloatFunction& function)
{
    const CodeScales scales(node);
    return mappingCodes(node, scales, [=](std::int32_t x, Rounding) {
        return wholeSteps(std::round(function(scales.input.scale * static_cast<float>(x)) * (1 / scales.output.scale)));
    });
}

/// As `convert`; a complex number gives its real part, and a real one gains an imaginary part of 0.
Tensor castTensor(const Tensor& values, ElementType type, Overflow overflow)
{
    const std::int64_t count = values.count();
    if (isComplex(values.type())) {
        const Tensor parts = values.reinterpreted({partTypeOf(values.type()), {count, 2}});
        if (isComplex(type))
            return convert(parts, partTypeOf(type));
        return convert(copyOfView(parts, {{count}, {2}}), type, overflow);
    }
    if (!isComplex(type))
        return convertQuickly(values, type, overflow);
    Tensor parts = Tensor::zeros({partTypeOf(type), {count, 2}});
    copyStrided(convert(values, partTypeOf(type)), StridedView::of({count}), parts, {{count}, {2}});
    return parts;
}

/// The power of two at or above, or at or below, the size of a value.
double powerOfTwoNear(double value, bool up)
{
    if (value == 0 || !std::isfinite(value))
        return value;
    const double below = std::ldexp(1.0, std::ilogb(value));
    return up && below < std::abs(value) ? 2 * below : below;
}

} // namespace

float coefficient(const NodeView& node, std::string_view name, double fallback)
{
    return static_cast<float>(node.attributes().number(name, fallback));
}

bool hasWords(const NodeView& node)
{
    return node.input(0).type == ElementType::Int16;
}

Kernel mappingCodes(const NodeView& node, const CodeScales& scales,
                    std::function<std::int64_t(std::int32_t, Rounding)> steps)
{
    return computing(declaredSpec(node, node.input(0).shape), [scales, steps = std::move(steps)](Frame& frame) {
        const Rounding rounding = frame.arithmetic().rounding;
        return mapCodes([&](std::int32_t x) { return steps(x, rounding); }, scales.operand(frame), scales.codes,
                        workersOf(frame));
    });
}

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

Kernel combiningWith(const NodeView& node, const BinaryFunction& function, double constant)
{
    requireDefined(function, node.input(0).type);
    return computingLikeInput(node, [&function, other = scalarOf(ElementType::Float64, constant)](Frame& frame) {
        return combine(function, frame.input(0), other, workersOf(frame));
    });
}

Kernel rescaling(const NodeView& node, float negativeSlope, FloatRange limits)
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

double signOf(double x)
{
    return x > 0 ? 1 : x < 0 ? -1 : x;
}

Kernel prepareRelu(const NodeView& node)
{
    return clamping(node, {.lowest = 0});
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

Kernel prepareLogicalNot(const NodeView& node)
{
    requireType(node.input(0), {ElementType::Bool}, "the input");
    return combiningWith(node, binary::equal, 0);
}

Kernel prepareElu(const NodeView& node)
{
    if (worksOnCodes(node))
        return throughFloats(node, [](float x) { return x < 0 ? std::expm1(x) : x; });
    return mappingReals(
        node, [alpha = coefficient(node, "alpha", 1)](double x) { return x < 0 ? alpha * std::expm1(x) : x; });
}

Overflow overflowOf(const NodeView& node)
{
    return node.attributes().flag("saturate", true) ? Overflow::Saturate : Overflow::NonFinite;
}

Kernel casting(const NodeView& node, ElementType type)
{
    const ElementType from = node.input(0).type;
    require(sizeOf(from) > 0 && sizeOf(type) > 0, "it casts {} to {}, expected numbers or booleans", nameOf(from),
            nameOf(type));
    const Overflow overflow = overflowOf(node);
    const std::size_t mode = choiceOf(node, "round_mode", {"up", "down", "nearest"});
    return computing({type, node.input(0).shape}, [=](Frame& frame) {
        Tensor values = frame.input(0);
        if (type == ElementType::Float8E8M0 && mode < 2) {
            values = mapReals([=](double x) { return powerOfTwoNear(x, mode == 0); },
                              convert(values, ElementType::Float64), workersOf(frame));
        }
        return castTensor(values, type, overflow);
    });
}

void requireCodeType(ElementType type, std::string_view role)
{
    require((isInteger(type) && bitsOf(type) <= 32) || (isFloat(type) && bitsOf(type) <= 8),
            "the type of {} is {}, expected an integer of up to 32 bits, float8 or float4", role, nameOf(type));
}

bool readsWeights(const NodeView& node)
{
    return static_cast<bool>(node.graph().tensors[node.node().input(0)].constant);
}

} // namespace layerscope
