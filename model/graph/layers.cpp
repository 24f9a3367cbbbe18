#include "model/graph/layers.h"

#include "model/graph/dynamic_layers.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>

namespace layerscope {
namespace {

bool isQuantize(const Node& node)
{
    return node.facts.kind == OpKind::QuantizeStep;
}

bool isDequantize(const Node& node)
{
    return node.facts.kind == OpKind::DequantizeStep;
}

int producerOfFirstInput(const Graph& graph, const Node& node)
{
    return node.input(0) == noIndex ? noIndex : graph.tensors[node.input(0)].producer;
}

/// Constant nodes, and the quantizing or dequantizing of a constant.
std::vector<bool> findWeightNodes(const Graph& graph)
{
    std::vector<bool> isWeight(graph.nodes.size());
    for (const int index : graph.order) {
        const Node& node = graph.nodes[index];
        if (node.facts.kind == OpKind::Constant) {
            isWeight[index] = true;
        } else if ((isQuantize(node) || isDequantize(node)) && node.input(0) != noIndex) {
            const TensorInfo& source = graph.tensors[node.input(0)];
            isWeight[index] = source.constant || (source.producer != noIndex && isWeight[source.producer]);
        }
    }
    return isWeight;
}

bool continuesItsProducer(const Graph& graph, const Node& node)
{
    const int producer = producerOfFirstInput(graph, node);
    if (producer == noIndex)
        return false;
    if (isDequantize(node))
        return isQuantize(graph.nodes[producer]);
    // A QuantizeLinear beside other readers of the float value is a step of its own.
    return isQuantize(node) && !isDequantize(graph.nodes[producer]) &&
           std::ranges::all_of(graph.tensors[node.input(0)].consumers,
                               [&](int consumer) { return isQuantize(graph.nodes[consumer]); });
}

std::vector<int> findMainNodes(const Graph& graph, const DynamicLayers& dynamicLayers)
{
    const std::vector<bool> isWeight = findWeightNodes(graph);
    const auto runnable = std::span(graph.order).first(graph.order.size() - graph.nodesInCycles);
    std::vector<int> mainOf(graph.nodes.size());
    std::iota(mainOf.begin(), mainOf.end(), 0);
    for (const auto& [last, layer] : dynamicLayers) {
        const bool sharesQuantizer = graph.tensors[graph.nodes[layer.quantizer].output()].consumers.size() > 1;
        for (const int member : layer.nodes())
            mainOf[member] = member == layer.quantizer && sharesQuantizer ? member : layer.product;
    }
    for (const int index : runnable) {
        if (!isWeight[index] && continuesItsProducer(graph, graph.nodes[index]))
            mainOf[index] = mainOf[producerOfFirstInput(graph, graph.nodes[index])];
    }
    for (const int index : runnable | std::views::reverse) {
        const std::vector<int>& outputs = graph.nodes[index].outputs;
        if (!isWeight[index] || outputs.empty() || outputs[0] == noIndex)
            continue;
        const std::vector<int>& consumers = graph.tensors[outputs[0]].consumers;
        if (!consumers.empty())
            mainOf[index] = mainOf[consumers.front()];
    }
    return mainOf;
}

int measuredTensor(const Graph& graph, const std::vector<int>& mainOf, int node, int tensor)
{
    for (const int consumer : graph.tensors[tensor].consumers) {
        const Node& next = graph.nodes[consumer];
        if (mainOf[consumer] == node && isQuantize(next) && !next.outputs.empty() && next.outputs[0] != noIndex)
            return next.outputs[0];
    }
    return tensor;
}

} // namespace

Layers groupIntoLayers(const Graph& graph)
{
    const DynamicLayers dynamicLayers = findDynamicLayers(graph);
    const std::vector<int> mainOf = findMainNodes(graph, dynamicLayers);
    std::map<int, int> lastOf;
    for (const auto& [last, layer] : dynamicLayers)
        lastOf[layer.product] = last;
    Layers layers{.indexOfNode = std::vector<int>(graph.nodes.size())};
    for (const int node : graph.order) {
        if (mainOf[node] != node)
            continue;
        layers.indexOfNode[node] = static_cast<int>(layers.all.size());
        Layer& layer = layers.all.emplace_back(Layer{.node = node});
        for (const int output : graph.nodes[lastOf.contains(node) ? lastOf.at(node) : node].outputs) {
            if (output != noIndex)
                layer.outputs.push_back({output, measuredTensor(graph, mainOf, node, output)});
        }
    }
    for (const int node : graph.order) {
        layers.indexOfNode[node] = layers.indexOfNode[mainOf[node]];
        layers.all[layers.indexOfNode[node]].nodes.push_back(node);
    }
    return layers;
}

} // namespace layerscope
