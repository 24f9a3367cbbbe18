#include "engine/stepping/step_order.h"

#include "engine/runtime/executor.h"

#include <algorithm>
#include <numeric>

namespace layerscope {
namespace {

int unplacedProducer(const Graph& graph, int node, const StepOrder& order)
{
    for (const int operand : graph.nodes[node].operands()) {
        const TensorInfo* tensor = operand == noIndex ? nullptr : &graph.tensors[operand];
        if (tensor != nullptr && !tensor->isVariable && tensor->producer != noIndex &&
            order.positionOf[tensor->producer] < 0)
            return tensor->producer;
    }
    return noIndex;
}

/// A weight that several layers share may belong to a later one, so producers are placed first.
void place(const Graph& graph, int node, int layerNode, StepOrder& order)
{
    for (std::vector<int> waiting{node}; !waiting.empty();) {
        const int next = waiting.back();
        if (const int producer = unplacedProducer(graph, next, order); producer != noIndex) {
            waiting.push_back(producer);
            continue;
        }
        waiting.pop_back();
        if (order.positionOf[next] < 0) {
            order.positionOf[next] = order.size();
            order.nodes.push_back(next);
            order.layerNode.push_back(layerNode);
        }
    }
}

} // namespace

StepOrder stepOrderOf(const Graph& graph)
{
    return stepOrderOf(graph, graph);
}

StepOrder stepOrderOf(const Graph& graph, const Graph& original)
{
    requireNoCycle(graph);
    StepOrder order{.positionOf = std::vector<int>(graph.nodes.size(), -1)};
    for (const Layer& layer : groupIntoLayers(original).all) {
        for (const int node : layer.nodes)
            place(graph, node, layer.node, order);
    }
    for (const TensorInfo& tensor : graph.tensors) {
        int& last = order.lastUse.emplace_back(-1);
        for (const int consumer : tensor.consumers)
            last = std::max(last, order.positionOf[consumer]);
    }
    for (const int output : graph.outputs)
        order.lastUse[output] = order.size();
    return order;
}

std::vector<std::int64_t> liveBytes(const Graph& graph, const StepOrder& order)
{
    std::vector<std::int64_t> change(order.nodes.size() + 2);
    for (std::size_t index = 0; index < graph.tensors.size(); ++index) {
        const TensorInfo& tensor = graph.tensors[index];
        if (tensor.constant || (tensor.producer == noIndex && order.lastUse[index] < 0))
            continue;
        const int first = tensor.producer == noIndex || tensor.isVariable ? 0 : order.positionOf[tensor.producer];
        const int last = tensor.isVariable ? order.size() : std::max(first, order.lastUse[index]);
        change[first] += tensor.byteSize();
        change[last + 1] -= tensor.byteSize();
    }
    std::partial_sum(change.begin(), change.end(), change.begin());
    change.resize(order.nodes.size());
    return change;
}

} // namespace layerscope
