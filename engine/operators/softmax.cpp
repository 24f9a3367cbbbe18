#include "engine/operators/elementwise.h"
#include "engine/operators/families.h"

namespace layerscope {
namespace {

Kernel floatSoftmax(const NodeView& node, float beta, bool logarithmic)
{
    requireFloat(node.input(0), "the input");
    return computingLikeInput(node, [=, rows = softmaxRows(node, node.version())](Frame& frame) {
        return softmaxOf(frame.input(0), rows, beta, logarithmic, workersOf(frame));
    });
}

// The integer kernels fix their output's scale and zero point, whatever the file declares.
Kernel prepareSoftmax(const NodeView& node)
{
    const auto beta = static_cast<float>(node.isTfLite() ? node.attributes().number("beta") : 1);
    if (!worksOnCodes(node))
        return floatSoftmax(node, beta, false);
    using enum ElementType;
    CodeScales scales(node);
    const bool hasWords = bitsOf(node.input(0).type) == 16;
    requireType(declaredSpec(node, {}), {Int8, UInt8, Int16}, "the output");
    require(!hasWords || scales.codes.type == Int16, "the type of the output is {}, expected int16",
            nameOf(scales.codes.type));
    require(beta >= 0, "beta is {}, expected 0 or more", beta);
    scales.codes.range.zeroPoint = hasWords ? 0 : scales.codes.range.lowest;
    return mappingCodeRows(node, scales,
                           hasWords ? wordSoftmax(scales.input.scale * beta)
                                    : byteSoftmax(double{scales.input.scale} * beta, bitsOf(scales.codes.type)));
}

Kernel prepareLogSoftmax(const NodeView& node)
{
    if (!worksOnCodes(node))
        return floatSoftmax(node, 1, true);
    requireType(node.input(0), {ElementType::Int8, ElementType::UInt8}, "the quantized input");
    CodeScales scales(node);
    scales.codes.range.zeroPoint = scales.codes.range.highest;
    return mappingCodeRows(node, scales, byteLogSoftmax(scales.input.scale));
}

Kernel prepareHardmax(const NodeView& node)
{
    return computingLikeInput(node, [rows = softmaxRows(node, node.version())](Frame& frame) {
        const Tensor positions = positionsOfExtremes(frame.input(0), rows, true, false, workersOf(frame));
        Tensor marks = Tensor::zeros({ElementType::UInt8, {rows.count(), rows.length()}});
        rows.forEachRow(workersOf(frame), [&](std::int64_t index, ClipCounts&) {
            rows.row(marks.writable<std::uint8_t>(), index)[positions.values<std::int64_t>()[index]] = 1;
        });
        return convert(rows.scatter(marks), frame.input(0).type());
    });
}

/// The inputs are scores [N, C, ...], classes [N, ...] and optionally a weight for each class.
class LikelihoodLoss {
public:
    explicit LikelihoodLoss(const NodeView& node)
        : m_rows(node.input(0).shape, {1}),
          m_reduction(static_cast<Reduction>(choiceOf(node, "reduction", {"mean", "sum", "none"})))
    {
        requireFloat(node.input(0), "the scores");
        requireIndexType(node.input(1), "the target");
        requireDimensions(node.input(1), m_rows.reducedShape(false), "the target");
        if (node.hasInput(2))
            requireDimensions(node.input(2), {m_rows.length()}, "the weights");
        if (node.attributes().has("ignore_index"))
            m_ignored = node.attributes().integer("ignore_index");
    }

    const RowLayout& rows() const { return m_rows; }
    Shape shape() const { return m_reduction == Reduction::None ? m_rows.reducedShape(false) : Shape(); }

    Tensor operator()(const Tensor& logarithms, const Frame& frame) const
    {
        const std::vector<double> scores = toDoubles(m_rows.gather(logarithms));
        const std::vector<std::int64_t> targets = toIntegers(frame.input(1));
        const std::vector<double> weights = frame.input(2) ? toDoubles(frame.input(2)) : std::vector<double>();
        std::vector<double> losses(m_reduction == Reduction::None ? targets.size() : 1);
        double totalWeight = 0;
        for (std::size_t i = 0; i < targets.size(); ++i) {
            const std::int64_t target = targets[i];
            if (target == m_ignored)
                continue;
            require(target >= 0 && target < m_rows.length(), "a target is {}, expected 0 to {}", target,
                    m_rows.length() - 1);
            const double weight = weights.empty() ? 1 : weights[target];
            losses[m_reduction == Reduction::None ? i : 0] -= weight * scores[i * m_rows.length() + target];
            totalWeight += weight;
        }
        if (m_reduction == Reduction::Mean)
            losses[0] /= totalWeight;
        return convert(Tensor::of(shape(), losses), logarithms.type());
    }

private:
    enum class Reduction : std::uint8_t { Mean, Sum, None };

    RowLayout m_rows;
    Reduction m_reduction;
    std::optional<std::int64_t> m_ignored;
};

Kernel prepareLikelihoodLoss(const NodeView& node)
{
    const LikelihoodLoss loss(node);
    return computing({node.input(0).type, loss.shape()}, [=](Frame& frame) { return loss(frame.input(0), frame); });
}

Kernel prepareCrossEntropyLoss(const NodeView& node)
{
    const LikelihoodLoss loss(node);
    const TensorSpec& scores = node.input(0);
    return {{{scores.type, loss.shape()}, {scores.type, scores.shape}}, [=](Frame& frame) {
                const Tensor logarithms = softmaxOf(frame.input(0), loss.rows(), 1, true, workersOf(frame));
                frame.setOutput(0, loss(logarithms, frame));
                frame.setOutput(1, logarithms);
            }};
}

constexpr OpDefinition definitions[] = {
    {Format::TfLite, "LOG_SOFTMAX", {1}, prepareLogSoftmax},
    {Format::TfLite, "SOFTMAX", {1}, prepareSoftmax},
    {Format::Onnx, "Hardmax", {1}, prepareHardmax},
    {Format::Onnx, "LogSoftmax", {1}, prepareLogSoftmax},
    {Format::Onnx, "NegativeLogLikelihoodLoss", {2, 3}, prepareLikelihoodLoss},
    {Format::Onnx, "Softmax", {1}, prepareSoftmax},
    {Format::Onnx, "SoftmaxCrossEntropyLoss", {2, 3}, prepareCrossEntropyLoss},
};

} // namespace

OpTable softmaxOperators()
{
    return definitions;
}

} // namespace layerscope
