#include "engine/explain/working.h"
#include "engine/kernels/elementwise/code_math.h"
#include "engine/kernels/elementwise/weighted_sum.h"
#include "engine/operators/shared/elementwise.h"
#include "engine/operators/shared/product.h"
#include "model/graph/model_format.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

class AdditionExplainer {
public:
    AdditionExplainer(const NodeValues& values, const Shape& output, std::int64_t element, Explanation& explanation)
        : m_values(values), m_node(values.node), m_output(output), m_element(element),
          m_working(explanation, values.frame.arithmetic().rounding)
    {
    }

    void explainFloats()
    {
        requireType(m_node.input(0), {ElementType::Float32}, "the inputs");
        const auto a = static_cast<float>(read(0, "A"));
        const auto b = static_cast<float>(read(1, "B"));
        m_working.activate(m_working.note("Add", a + b, "{} + {}", a, b), fusedActivation(m_node));
    }

    /// Inputs are A, its scale and zero point, the same for B, then the output's scale and zero point.
    void explainQLinear()
    {
        const float a = m_working.dequantize("A: Dequantize", read(0, "A"), parameter(2), parameter(1));
        const float b = m_working.dequantize("B: Dequantize", read(3, "B"), parameter(5), parameter(4));
        const CodeRange codes = codeRangeOf(m_node.input(0).type);
        m_working.quantize(m_working.note("Add", a + b, "{} + {}", a, b), parameter(6),
                           {static_cast<std::int64_t>(parameter(7)), codes.lowest, codes.highest});
    }

    void explainWeightedSum()
    {
        const TensorSpec output = declaredSpec(m_node, m_output);
        const float outputScale = affineOf(output, "the output").scale;
        const Affine a = affineOf(m_node.input(0), "the first input");
        const Affine b = affineOf(m_node.input(1), "the second input");
        const WeightedSum sum = WeightedSum::of(a.scale / outputScale, b.scale / outputScale);
        const auto weighted = [&](std::size_t position, const std::string& name, Affine affine, std::int64_t weight) {
            const std::int64_t code = std::llround(read(position, name));
            m_working.note(name + ": Weight", weight, "its scale {} ÷ output scale {} × 2^{}, rounded", affine.scale,
                           outputScale, sum.shift);
            m_working.note(name + ": Multiply", (code - affine.zeroPoint) * weight, "({} − {}) × {}", code,
                           affine.zeroPoint, weight);
            return code - affine.zeroPoint;
        };
        const std::int64_t u = weighted(0, "A", a, sum.left);
        const std::int64_t v = weighted(1, "B", b, sum.right);
        const std::int64_t total =
            m_working.note("Add", u * sum.left + v * sum.right, "{} + {}", u * sum.left, v * sum.right);
        m_working.store(m_working.note("Shift and round", sum.steps(u, v), "{} ÷ 2^{}, halves up", total, sum.shift),
                        outputRange(output, fusedActivation(m_node)));
    }

    void explainCodes()
    {
        const TensorSpec output = declaredSpec(m_node, m_output);
        const OutputRange range = outputRange(output, fusedActivation(m_node));
        const float outputScale = affineOf(output, "the output").scale;
        const Affine a = affineOf(m_node.input(0), "the first input");
        const Affine b = affineOf(m_node.input(1), "the second input");
        const bool hasWords = output.type == ElementType::Int16;
        const std::optional<int> shiftOfA = shiftBetween(a.scale, outputScale);
        const std::optional<int> shiftOfB = shiftBetween(b.scale, outputScale);
        if (hasWords && m_node.attributes().flag("pot_scale_int16") && shiftOfA && shiftOfB) {
            const std::int64_t u =
                m_working.shiftRight("A: Shift and round", std::llround(read(0, "A")) - a.zeroPoint, *shiftOfA);
            const std::int64_t v =
                m_working.shiftRight("B: Shift and round", std::llround(read(1, "B")) - b.zeroPoint, *shiftOfB);
            m_working.store(m_working.note("Add", u + v, "{} + {}", u, v), range);
            return;
        }
        const int headroom = hasWords ? 15 : 20;
        const double common = 2.0 * std::max(a.scale, b.scale);
        const std::int32_t u = aligned(0, "A", a, headroom, common);
        const std::int32_t v = aligned(1, "B", b, headroom, common);
        const std::int32_t sum = m_working.note("Add", u + v, "{} + {}", u, v);
        const std::string origin = fmt::format("common scale {} ÷ 2^{} ÷ output scale {}", exactText(common), headroom,
                                               exactText(outputScale));
        m_working.store(
            m_working.scale(sum, Multiplier::of(common / std::ldexp(double{outputScale}, headroom)), origin), range);
    }

private:
    double read(std::size_t position, const std::string& name)
    {
        const Tensor& input = m_values.frame.input(position);
        const std::int64_t element = offsetAt(StridedView::of(input.shape()).broadcastTo(m_output), m_element);
        const Factor factor = factorAt(input, element, m_values.codesBehind(position));
        const std::string code = factor.code ? ", from the code " + exactText(*factor.code) : "";
        return m_working.note(name, factor.value, "at " + elementText(input.shape(), element) + code);
    }

    float parameter(std::size_t position) const
    {
        return m_node.hasInput(position) ? static_cast<float>(m_node.number(position)) : 0;
    }

    /// An operand on the scale that both are added on.
    std::int32_t aligned(std::size_t position, const std::string& name, Affine affine, int headroom, double common)
    {
        const auto code = static_cast<std::int32_t>(read(position, name));
        const std::int32_t raised = m_working.note(name + ": Make room", (code - affine.zeroPoint) << headroom,
                                                   "({} − {}) × 2^{}", code, affine.zeroPoint, headroom);
        const std::string origin =
            fmt::format("its scale {} ÷ common scale {}", exactText(affine.scale), exactText(common));
        return m_working.scale(raised, Multiplier::of(affine.scale / common), origin, name);
    }

    const NodeValues& m_values;
    const NodeView& m_node;
    const Shape& m_output;
    std::int64_t m_element;
    Working m_working;
};

} // namespace

bool explainAddition(const NodeValues& values, const Shape& output, std::int64_t element, Explanation& explanation)
{
    const OpFacts& facts = values.node.node().facts;
    if (facts.kind != OpKind::Add)
        return false;
    AdditionExplainer explainer(values, output, element, explanation);
    if (facts.scales == OpScales::AmongInputs)
        explainer.explainQLinear();
    else if (worksOnCodes(values.node) && values.node.format().addsCodesWithOneRounding)
        explainer.explainWeightedSum();
    else if (worksOnCodes(values.node))
        explainer.explainCodes();
    else
        explainer.explainFloats();
    return true;
}

} // namespace layerscope
