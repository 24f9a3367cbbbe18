#include "model/base/error.h"
#include "model/graph/model.h"
#include "model/graph/model_format.h"
#include "model/graph/node_limit.h"

#include <functional>
#include <queue>

namespace layerscope {
namespace {

void checkIndices(const std::vector<int>& indices, int lowest, std::size_t count, std::string_view kind)
{
    for (const int index : indices)
        require(index >= lowest && std::cmp_less(index, count), "it names {} {}, but there are {}", kind, index, count);
}

void checkNode(const Model& model, const Graph& graph, const Node& node)
{
    for (const auto* tensors : {&node.inputs, &node.outputs, &node.intermediates})
        checkIndices(*tensors, noIndex, graph.tensors.size(), "tensor");
    checkIndices(node.captured, 0, graph.tensors.size(), "tensor");
    checkIndices(node.subgraphs, 0, model.graphs.size(), "subgraph");
}

void linkTensors(const Model& model, Graph& graph)
{
    for (TensorInfo& tensor : graph.tensors) {
        tensor.producer = noIndex;
        tensor.consumers.clear();
    }
    for (int index = 0; index < std::ssize(graph.nodes); ++index) {
        const Node& node = graph.nodes[index];
        if (const auto checked = attempt([&] { checkNode(model, graph, node); }); !checked)
            fail("node {}: {}", nodeLabel(graph, index), checked.error().message());
        for (const int operand : node.operands()) {
            if (operand == noIndex)
                continue;
            std::vector<int>& consumers = graph.tensors[operand].consumers;
            if (consumers.empty() || consumers.back() != index)
                consumers.push_back(index);
        }
        for (const int output : node.outputs) {
            if (output != noIndex && graph.tensors[output].producer == noIndex)
                graph.tensors[output].producer = index;
        }
    }
}

void orderNodes(Graph& graph)
{
    std::vector<int> waitingFor(graph.nodes.size());
    std::vector<std::vector<int>> followers(graph.nodes.size());
    for (const TensorInfo& tensor : graph.tensors) {
        if (tensor.producer == noIndex || tensor.isVariable)
            continue;
        for (const int consumer : tensor.consumers) {
            followers[tensor.producer].push_back(consumer);
            ++waitingFor[consumer];
        }
    }

    std::priority_queue<int, std::vector<int>, std::greater<>> ready;
    for (int node = 0; node < std::ssize(graph.nodes); ++node) {
        if (waitingFor[node] == 0)
            ready.push(node);
    }
    graph.order.clear();
    while (!ready.empty()) {
        graph.order.push_back(ready.top());
        ready.pop();
        for (const int follower : followers[graph.order.back()]) {
            if (--waitingFor[follower] == 0)
                ready.push(follower);
        }
    }

    graph.nodesInCycles = static_cast<int>(graph.nodes.size() - graph.order.size());
    for (int node = 0; node < std::ssize(graph.nodes); ++node) {
        if (waitingFor[node] > 0)
            graph.order.push_back(node);
    }
}

} // namespace

void connect(Model& model)
{
    require(!model.graphs.empty(), "the model has no graph");
    std::size_t nodes = 0;
    for (Graph& graph : model.graphs) {
        nodes += graph.nodes.size();
        requireWithinNodeLimit(nodes);
        naming("a graph's inputs", [&] { checkIndices(graph.inputs, 0, graph.tensors.size(), "tensor"); });
        naming("a graph's outputs", [&] { checkIndices(graph.outputs, 0, graph.tensors.size(), "tensor"); });
        linkTensors(model, graph);
        orderNodes(graph);
        for (Node& node : graph.nodes)
            describeNode(*model.format, graph, node);
    }
}

} // namespace layerscope
