#include "engine/runtime/cost.h"

#include "model/base/error.h"

#include <algorithm>
#include <array>

namespace layerscope {
namespace {

enum class Form : std::uint8_t {
    /// Each output element sums over the weights of one output channel, which is their first or their last axis.
    FilterFirst,
    FilterLast,
    /// Each input element meets the weights of one input channel, which is their first or their last axis.
    ScatterFirst,
    ScatterLast,
    MatrixProduct,
    /// Each step of each sequence meets every weight matrix.
    Recurrent,
};

struct CostRule {
    std::string_view op;
    Form form;
    std::size_t weights = 1;
    std::size_t input = 0;
};

constexpr auto rules = std::to_array<CostRule>({
    {"CONV_2D", Form::FilterFirst},
    {"CONV_3D", Form::FilterLast},
    {"DEPTHWISE_CONV_2D", Form::FilterLast},
    {"FULLY_CONNECTED", Form::FilterFirst},
    {"TRANSPOSE_CONV", Form::ScatterLast, 1, 2},
    {"CONV_3D_TRANSPOSE", Form::ScatterLast, 1, 2},
    {"Convolution2DTransposeBias", Form::ScatterLast},
    {"BATCH_MATMUL", Form::MatrixProduct},
    {"LSTM", Form::Recurrent},
    {"RNN", Form::Recurrent},
    {"GRU", Form::Recurrent},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", Form::Recurrent},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", Form::Recurrent},
    {"BIDIRECTIONAL_SEQUENCE_LSTM", Form::Recurrent},
    {"BIDIRECTIONAL_SEQUENCE_RNN", Form::Recurrent},
    {"SVDF", Form::Recurrent},
    {"Conv", Form::FilterFirst},
    {"ConvInteger", Form::FilterFirst},
    {"QLinearConv", Form::FilterFirst, 3},
    {"ConvTranspose", Form::ScatterFirst},
    {"Gemm", Form::MatrixProduct},
    {"QGemm", Form::MatrixProduct},
    {"MatMul", Form::MatrixProduct},
    {"MatMulInteger", Form::MatrixProduct},
    {"MatMulIntegerToFloat", Form::MatrixProduct},
    {"MatMulNBits", Form::MatrixProduct},
    {"QLinearMatMul", Form::MatrixProduct},
});

Shape fixedShape(const Graph& graph, int tensor)
{
    require(tensor != noIndex, "an operand is omitted");
    return graph.tensors[tensor].spec().shape;
}

std::int64_t perChannel(const Shape& shape, std::int64_t axis)
{
    return elementCount(shape) / std::max<std::int64_t>(shape[unsignedAxis(shape.size(), axis)], 1);
}

std::int64_t recurrentWeights(const Graph& graph, const Node& node)
{
    std::int64_t count = 0;
    for (const int operand : node.inputs) {
        const TensorInfo* tensor = operand == noIndex ? nullptr : &graph.tensors[operand];
        if (tensor != nullptr && tensor->constant && fixedShape(graph, operand).size() >= 2)
            count = checkedSum(count, elementCount(fixedShape(graph, operand)));
    }
    return count;
}

std::int64_t multiplyAddsBy(const CostRule& rule, const Graph& graph, const Node& node)
{
    const Shape input = fixedShape(graph, node.input(rule.input));
    if (rule.form == Form::Recurrent)
        return checkedProduct(perChannel(input, -1), recurrentWeights(graph, node));
    const std::int64_t outputs = elementCount(fixedShape(graph, node.outputs.at(0)));
    if (rule.form == Form::MatrixProduct) {
        const bool transposed = node.attributes.flag("transA") || node.attributes.flag("adj_x");
        return checkedProduct(outputs, input[unsignedAxis(input.size(), transposed ? -2 : -1)]);
    }
    const bool gathers = rule.form == Form::FilterFirst || rule.form == Form::FilterLast;
    const bool first = rule.form == Form::FilterFirst || rule.form == Form::ScatterFirst;
    return checkedProduct(gathers ? outputs : elementCount(input),
                          perChannel(fixedShape(graph, node.input(rule.weights)), first ? 0 : -1));
}

} // namespace

std::int64_t multiplyAdds(const Graph& graph, int node)
{
    const Node& subject = graph.nodes[node];
    const auto* const rule = std::ranges::find(rules, subject.op, &CostRule::op);
    if (rule == rules.end())
        return 0;
    return attempt([&] { return multiplyAddsBy(*rule, graph, subject); }).value_or(0);
}

std::int64_t weightBytes(const Graph& graph, int node)
{
    std::int64_t bytes = 0;
    for (const int input : graph.nodes[node].inputs)
        bytes += input != noIndex && graph.tensors[input].constant ? graph.tensors[input].byteSize() : 0;
    return bytes;
}

std::int64_t outputBytes(const Graph& graph, int node)
{
    std::int64_t bytes = 0;
    for (const int output : graph.nodes[node].outputs)
        bytes += output == noIndex ? 0 : graph.tensors[output].byteSize();
    return bytes;
}

} // namespace layerscope
