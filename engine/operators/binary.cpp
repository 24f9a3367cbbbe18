#include "engine/operators/elementwise.h"
#include "engine/operators/families.h"

namespace layerscope {
namespace {

using PairSteps = std::function<std::int64_t(std::int32_t, std::int32_t, Rounding)>;

/// Folds all inputs from the left, then applies TFLite's fused activation.
Kernel combining(const NodeView& node, const BinaryFunction& function)
{
    const ElementType type = sharedInputType(node);
    requireDefined(function, type);
    const FloatRange limits = fusedActivation(node);
    return computing({type, broadcastInputs(node)}, [&function, limits](Frame& frame) {
        Tensor result = convert(frame.input(0), frame.input(0).type());
        for (std::size_t position = 1; position < frame.inputCount(); ++position)
            result = combine(function, result, frame.input(position), workersOf(frame));
        if (std::isinf(limits.lowest))
            return result;
        return clamped(result, scalarOf(ElementType::Float32, limits.lowest),
                       scalarOf(ElementType::Float32, limits.highest), workersOf(frame));
    });
}

template <const BinaryFunction& function>
Kernel prepareBinary(const NodeView& node)
{
    return combining(node, function);
}

/// The parameters of a quantized TFLite node with two inputs.
struct CodePair : CodeScales {
    Affine other;
    TensorSpec result;

    explicit CodePair(const NodeView& node)
        : CodeScales(node, fusedActivation(node)), other(affineOf(node.input(1), "the second input")),
          result(declaredSpec(node, broadcastInputs(node)))
    {
        sharedInputType(node);
    }

    /// Twice the larger scale, on which the sum of two operands cannot overflow.
    double commonScale() const { return 2.0 * std::max(input.scale, other.scale); }

    CodeFormula aligning(CodeFormula::Kind kind, int headroom, double resultFactor) const
    {
        return {kind, Multiplier::of(resultFactor), headroom, Multiplier::of(input.scale / commonScale()),
                Multiplier::of(other.scale / commonScale())};
    }

    Kernel applying(const CodeFormula& formula) const
    {
        return computing(result, [*this, formula](Frame& frame) {
            return combineCodes(formula, frame.arithmetic().rounding, operand(frame), {frame.input(1), other.zeroPoint},
                                codes, workersOf(frame));
        });
    }

    Kernel applying(PairSteps steps) const
    {
        return computing(result, [*this, steps = std::move(steps)](Frame& frame) {
            const Rounding rounding = frame.arithmetic().rounding;
            return combineCodes([&](std::int32_t a, std::int32_t b) { return steps(a, b, rounding); }, operand(frame),
                                {frame.input(1), other.zeroPoint}, codes, workersOf(frame));
        });
    }
};

template <bool subtracts>
Kernel prepareSum(const NodeView& node)
{
    if (!worksOnCodes(node))
        return combining(node, subtracts ? binary::subtract : binary::add);
    const CodePair pair(node);
    const bool hasWords = bitsOf(node.input(0).type) == 16;
    const std::optional<int> left = shiftBetween(pair.input.scale, pair.output.scale);
    const std::optional<int> right = shiftBetween(pair.other.scale, pair.output.scale);
    if (hasWords && node.attributes().flag("pot_scale_int16") && left && right) {
        return pair.applying([=](std::int32_t a, std::int32_t b, Rounding) {
            return roundingShift(a, *left) + (subtracts ? -1 : 1) * roundingShift(b, *right);
        });
    }
    const int headroom = hasWords ? 15 : 20;
    return pair.applying(pair.aligning(subtracts ? CodeFormula::Kind::Subtract : CodeFormula::Kind::Add, headroom,
                                       pair.commonScale() / std::ldexp(double{pair.output.scale}, headroom)));
}

Kernel prepareMultiply(const NodeView& node)
{
    if (!worksOnCodes(node))
        return combining(node, binary::multiply);
    const CodePair pair(node);
    return pair.applying(CodeFormula{CodeFormula::Kind::Multiply,
                                     Multiplier::of(pair.input.scale * pair.other.scale / pair.output.scale)});
}

Kernel prepareDivide(const NodeView& node)
{
    if (!worksOnCodes(node))
        return combining(node, binary::divide);
    const CodePair pair(node);
    const Multiplier factor = Multiplier::of(pair.input.scale / (pair.other.scale * pair.output.scale));
    return pair.applying([=](std::int32_t a, std::int32_t b, Rounding) { return quotientSteps(a, b, factor); });
}

Kernel prepareSquaredDifference(const NodeView& node)
{
    if (!worksOnCodes(node))
        return combining(node, binary::squaredDifference);
    const CodePair pair(node);
    const int headroom = bitsOf(node.input(0).type) == 16 ? 0 : 7;
    const double factor = pair.commonScale() * pair.commonScale() / std::ldexp(double{pair.output.scale}, 2 * headroom);
    const CodeFormula formula = pair.aligning(CodeFormula::Kind::Subtract, headroom, factor);
    return pair.applying([=](std::int32_t a, std::int32_t b, Rounding rounding) {
        const std::int64_t difference = formula.aligned(a, b, rounding);
        return formula.result.apply(static_cast<std::int32_t>(difference * difference), rounding);
    });
}

Kernel preparePrelu(const NodeView& node)
{
    if (!worksOnCodes(node))
        return combining(node, binary::prelu);
    const CodePair pair(node);
    const Multiplier above = Multiplier::of(pair.input.scale / pair.output.scale);
    const CodeFormula below{CodeFormula::Kind::Multiply,
                            Multiplier::of(pair.input.scale * pair.other.scale / pair.output.scale)};
    return pair.applying([=](std::int32_t x, std::int32_t slope, Rounding rounding) {
        return x < 0 ? below.steps(x, slope, rounding) : above.apply(x, rounding);
    });
}

/// The exponent may have a type of its own.
Kernel preparePower(const NodeView& node)
{
    const ElementType type = node.input(0).type;
    requireUnquantized(node);
    const ElementType wide = isInteger(type) && isFloat(node.input(1).type) ? ElementType::Float64 : workingType(type);
    return computing({type, broadcastInputs(node)}, [=](Frame& frame) {
        const Tensor base = convert(frame.input(0), wide);
        const Tensor& exponent = frame.input(1);
        const Workers workers = workersOf(frame);
        const double only = exponent.count() == 1 && isFloat(wide) ? storedValueAt(exponent, 0) : 0;
        // Layer normalizations and GELU, when exported step by step, square and cube large tensors.
        if (only != 2 && only != 3)
            return convert(combine(binary::power, base, exponent, workers), type);
        const Tensor square = mapCurve({Curve::Kind::Square}, base, workers);
        return convert(only == 2 ? square : combine(binary::multiply, square, base, workers), type);
    });
}

Kernel prepareAddMany(const NodeView& node)
{
    requireUnquantized(node);
    return combining(node, binary::add);
}

Kernel prepareMod(const NodeView& node)
{
    return combining(node, node.attributes().flag("fmod") ? binary::remainder : binary::floorModulo);
}

Kernel prepareBitShift(const NodeView& node)
{
    return combining(node,
                     choiceOf(node, "direction", {"LEFT", "RIGHT"}) == 0 ? binary::shiftLeft : binary::shiftRight);
}

Kernel prepareMean(const NodeView& node)
{
    const Kernel sum = combining(node, binary::add);
    const Tensor count = scalarOf(ElementType::Int64, static_cast<double>(node.inputCount()));
    return computing(sum.outputs[0], [=](Frame& frame) {
        sum.run(frame);
        return combine(binary::divide, frame.output(), count, workersOf(frame));
    });
}

/// The inputs are the lower limit, the values and the upper limit.
Kernel prepareClamp(const NodeView& node)
{
    return computing({sharedInputType(node), broadcastInputs(node)}, [](Frame& frame) {
        const Tensor raised = combine(binary::maximum, frame.input(1), frame.input(0), workersOf(frame));
        return combine(binary::minimum, raised, frame.input(2), workersOf(frame));
    });
}

/// Numbers that compare as TFLite compares the operand's codes.
Tensor comparable(const Tensor& codes, Affine affine, Frame& frame)
{
    if (bitsOf(codes.type()) > 8)
        return realValues(codes);
    constexpr int headroom = 8;
    const Multiplier factor = Multiplier::of(affine.scale);
    const CodeRange all = codeRangeOf(ElementType::Int32);
    return mapCodes([&](std::int32_t x) { return factor.apply(x << headroom, frame.arithmetic().rounding); },
                    {codes, affine.zeroPoint}, {ElementType::Int32, {0, all.lowest, all.highest}}, workersOf(frame));
}

Kernel comparing(const NodeView& node, const BinaryFunction& function)
{
    requireDefined(function, sharedInputType(node));
    std::vector<Affine> scales;
    if (worksOnCodes(node))
        scales = {affineOf(node.input(0), "the input"), affineOf(node.input(1), "the second input")};
    return computing({ElementType::Bool, broadcastInputs(node)}, [&function, scales](Frame& frame) {
        const auto side = [&](std::size_t i) {
            return scales.empty() ? frame.input(i) : comparable(frame.input(i), scales[i], frame);
        };
        return convert(combineWide(function, side(0), side(1), workersOf(frame)), ElementType::Bool);
    });
}

template <const BinaryFunction& function>
Kernel prepareComparison(const NodeView& node)
{
    return comparing(node, function);
}

Kernel prepareCompare(const NodeView& node)
{
    static constexpr const BinaryFunction* byDirection[] = {&binary::equal,          &binary::notEqual,
                                                            &binary::greaterOrEqual, &binary::greater,
                                                            &binary::lessOrEqual,    &binary::less};
    const std::size_t direction = choiceOf(node, "comparison_direction",
                                           {"STABLEHLO_COMPARISON_DIRECTION_EQ", "STABLEHLO_COMPARISON_DIRECTION_NE",
                                            "STABLEHLO_COMPARISON_DIRECTION_GE", "STABLEHLO_COMPARISON_DIRECTION_GT",
                                            "STABLEHLO_COMPARISON_DIRECTION_LE", "STABLEHLO_COMPARISON_DIRECTION_LT"});
    return comparing(node, *byDirection[direction]);
}

Kernel prepareSelect(const NodeView& node)
{
    requireType(node.input(0), {ElementType::Bool}, "the condition");
    const ElementType type = sharedInputType(node, 1);
    const Shape values = commonShape(node.input(1).shape, node.input(2).shape);
    Shape condition = node.input(0).shape;
    // The first SELECT lets a list of conditions pick whole slices along the first axis.
    if (node.node().op == "SELECT" && condition.size() == 1 && values.size() > 1)
        condition.resize(values.size(), 1);
    return computing({type, commonShape(condition, values)}, [=](Frame& frame) {
        return selected(frame.input(0).reshaped(condition), frame.input(1), frame.input(2), workersOf(frame));
    });
}

constexpr OpDefinition definitions[] = {
    {Format::TfLite, "ADD", {2}, prepareSum<false>},
    {Format::TfLite, "ADD_N", {1, anyNumber}, prepareAddMany},
    {Format::TfLite, "ATAN2", {2}, prepareBinary<binary::arcTangent>},
    {Format::TfLite, "BITWISE_XOR", {2}, prepareBinary<binary::bitXor>},
    {Format::TfLite, "DIV", {2}, prepareDivide},
    {Format::TfLite, "EQUAL", {2}, prepareComparison<binary::equal>},
    {Format::TfLite, "FLOOR_DIV", {2}, prepareBinary<binary::floorDivide>},
    {Format::TfLite, "FLOOR_MOD", {2}, prepareBinary<binary::floorModulo>},
    {Format::TfLite, "GREATER", {2}, prepareComparison<binary::greater>},
    {Format::TfLite, "GREATER_EQUAL", {2}, prepareComparison<binary::greaterOrEqual>},
    {Format::TfLite, "LESS", {2}, prepareComparison<binary::less>},
    {Format::TfLite, "LESS_EQUAL", {2}, prepareComparison<binary::lessOrEqual>},
    {Format::TfLite, "LOGICAL_AND", {2}, prepareBinary<binary::bitAnd>},
    {Format::TfLite, "LOGICAL_OR", {2}, prepareBinary<binary::bitOr>},
    {Format::TfLite, "MAXIMUM", {2}, prepareBinary<binary::maximum>},
    {Format::TfLite, "MINIMUM", {2}, prepareBinary<binary::minimum>},
    {Format::TfLite, "MUL", {2}, prepareMultiply},
    {Format::TfLite, "NOT_EQUAL", {2}, prepareComparison<binary::notEqual>},
    {Format::TfLite, "POW", {2}, preparePower},
    {Format::TfLite, "PRELU", {2}, preparePrelu},
    {Format::TfLite, "RIGHT_SHIFT", {2}, prepareBinary<binary::shiftRight>},
    {Format::TfLite, "SELECT", {3}, prepareSelect, Halves::Native},
    {Format::TfLite, "SELECT_V2", {3}, prepareSelect, Halves::Native},
    {Format::TfLite, "SQUARED_DIFFERENCE", {2}, prepareSquaredDifference},
    {Format::TfLite, "STABLEHLO_ADD", {2}, prepareSum<false>},
    {Format::TfLite, "STABLEHLO_AND", {2}, prepareBinary<binary::bitAnd>},
    {Format::TfLite, "STABLEHLO_CLAMP", {3}, prepareClamp},
    {Format::TfLite, "STABLEHLO_COMPARE", {2}, prepareCompare},
    {Format::TfLite, "STABLEHLO_DIVIDE", {2}, prepareDivide},
    {Format::TfLite, "STABLEHLO_MAXIMUM", {2}, prepareBinary<binary::maximum>},
    {Format::TfLite, "STABLEHLO_MINIMUM", {2}, prepareBinary<binary::minimum>},
    {Format::TfLite, "STABLEHLO_MULTIPLY", {2}, prepareMultiply},
    {Format::TfLite, "STABLEHLO_OR", {2}, prepareBinary<binary::bitOr>},
    {Format::TfLite, "STABLEHLO_POWER", {2}, preparePower},
    {Format::TfLite, "STABLEHLO_REMAINDER", {2}, prepareBinary<binary::remainder>},
    {Format::TfLite, "STABLEHLO_SELECT", {3}, prepareSelect, Halves::Native},
    {Format::TfLite, "STABLEHLO_SHIFT_LEFT", {2}, prepareBinary<binary::shiftLeft>},
    {Format::TfLite, "STABLEHLO_SUBTRACT", {2}, prepareSum<true>},
    {Format::TfLite, "SUB", {2}, prepareSum<true>},
    {Format::Onnx, "Add", {2}, prepareSum<false>},
    {Format::Onnx, "And", {2}, prepareBinary<binary::bitAnd>},
    {Format::Onnx, "BitShift", {2}, prepareBitShift},
    {Format::Onnx, "BitwiseAnd", {2}, prepareBinary<binary::bitAnd>},
    {Format::Onnx, "BitwiseOr", {2}, prepareBinary<binary::bitOr>},
    {Format::Onnx, "BitwiseXor", {2}, prepareBinary<binary::bitXor>},
    {Format::Onnx, "Div", {2}, prepareDivide},
    {Format::Onnx, "Equal", {2}, prepareComparison<binary::equal>},
    {Format::Onnx, "Greater", {2}, prepareComparison<binary::greater>},
    {Format::Onnx, "GreaterOrEqual", {2}, prepareComparison<binary::greaterOrEqual>},
    {Format::Onnx, "Less", {2}, prepareComparison<binary::less>},
    {Format::Onnx, "LessOrEqual", {2}, prepareComparison<binary::lessOrEqual>},
    {Format::Onnx, "Max", {1, anyNumber}, prepareBinary<binary::maximum>},
    {Format::Onnx, "Mean", {1, anyNumber}, prepareMean},
    {Format::Onnx, "Min", {1, anyNumber}, prepareBinary<binary::minimum>},
    {Format::Onnx, "Mod", {2}, prepareMod},
    {Format::Onnx, "Mul", {2}, prepareMultiply},
    {Format::Onnx, "Or", {2}, prepareBinary<binary::bitOr>},
    {Format::Onnx, "PRelu", {2}, preparePrelu},
    {Format::Onnx, "Pow", {2}, preparePower},
    {Format::Onnx, "Sub", {2}, prepareSum<true>},
    {Format::Onnx, "Sum", {1, anyNumber}, prepareBinary<binary::add>},
    {Format::Onnx, "Where", {3}, prepareSelect, Halves::Native},
    {Format::Onnx, "Xor", {2}, prepareBinary<binary::bitXor>},
};

} // namespace

OpTable binaryOperators()
{
    return definitions;
}

} // namespace layerscope
