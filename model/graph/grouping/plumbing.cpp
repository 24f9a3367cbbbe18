#include "model/graph/grouping/plumbing.h"

#include <algorithm>

namespace layerscope {
namespace {

/// Embeddings that are looked up by position also follow from a shape, but they are data.
bool couldBePlumbing(const TensorInfo& tensor)
{
    const bool isIndex = tensor.type == ElementType::Bool || (isInteger(tensor.type) && bitsOf(tensor.type) >= 32);
    const bool isOneValue = tensor.shape && std::ranges::count(*tensor.shape, 1) == std::ssize(*tensor.shape);
    return !tensor.quantization && (isIndex || isOneValue);
}

} // namespace

std::vector<bool> findShapePlumbing(const Graph& graph)
{
    std::vector<bool> isResult(graph.tensors.size());
    for (const int output : graph.outputs)
        isResult[output] = true;
    std::vector<bool> isPlumbing(graph.nodes.size());
    std::vector<bool> isOfConstants(graph.nodes.size());
    const auto isConstant = [&](int index) {
        if (index == noIndex)
            return true;
        const TensorInfo& tensor = graph.tensors[index];
        return (tensor.constant && !tensor.isVariable) ||
               (tensor.producer != noIndex && isOfConstants[tensor.producer]);
    };
    const auto isSettled = [&](int index) {
        return isConstant(index) ||
               (graph.tensors[index].producer != noIndex && isPlumbing[graph.tensors[index].producer]);
    };
    for (const int index : graph.order) {
        const Node& node = graph.nodes[index];
        if (!node.subgraphs.empty() || node.inputs.empty() || node.outputs.size() != 1 || node.output() == noIndex)
            continue;
        const TensorInfo& output = graph.tensors[node.output()];
        const bool readsShape = node.facts.kind == OpKind::ReadShape;
        isOfConstants[index] = !readsShape && std::ranges::all_of(node.inputs, isConstant);
        isPlumbing[index] = !isOfConstants[index] && !isResult[node.output()] && !output.consumers.empty() &&
                            (readsShape || (std::ranges::all_of(node.inputs, isSettled) && couldBePlumbing(output)));
    }
    return isPlumbing;
}

} // namespace layerscope
