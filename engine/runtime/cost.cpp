#include "engine/runtime/cost.h"

#include "model/base/error.h"

#include <algorithm>

namespace layerscope {
namespace {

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

std::int64_t multiplyAddsOf(const Graph& graph, const Node& node)
{
    const OpFacts& facts = node.facts;
    const Shape input = fixedShape(graph, node.input(facts.data));
    // Each step of each sequence meets every weight matrix.
    if (facts.kind == OpKind::Recurrent)
        return checkedProduct(perChannel(input, -1), recurrentWeights(graph, node));
    const Shape weights = fixedShape(graph, node.input(facts.weights));
    // Each input element meets the weights of its channel.
    if (facts.kind == OpKind::TransposedConvolution)
        return checkedProduct(perChannel(input, facts.window.channelsFirst ? 1 : -1), elementCount(weights));

    const std::int64_t outputs = elementCount(fixedShape(graph, node.output()));
    if (facts.kind == OpKind::Convolution)
        return checkedProduct(outputs, perChannel(weights, facts.channelAxis));
    // Packed weights do not show the length of a sum. Of a matrix's two axes, one is that and one the channels.
    if (facts.scales == OpScales::OfWeights || weights.size() < 2)
        return checkedProduct(outputs, input[unsignedAxis(input.size(), -1)]);
    return checkedProduct(outputs, weights[weights.size() - (facts.channelAxis == -1 ? 2 : 1)]);
}

} // namespace

std::int64_t multiplyAdds(const Graph& graph, int node)
{
    const Node& subject = graph.nodes[node];
    if (!subject.facts.isProduct() && subject.facts.kind != OpKind::Recurrent)
        return 0;
    return attempt([&] { return multiplyAddsOf(graph, subject); }).value_or(0);
}

std::int64_t weightBytes(const Graph& graph, int node)
{
    std::int64_t bytes = 0;
    for (const int input : graph.nodes[node].inputs) {
        if (input == noIndex || !graph.tensors[input].constant)
            continue;
        // Compressed weights count where they are decoded, at the size that the file holds.
        const int producer = graph.tensors[input].producer;
        bytes += producer == noIndex || graph.nodes[producer].inputs.empty() ? graph.tensors[input].byteSize() : 0;
    }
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
