#include "engine/precision/dynamic_layers.h"

#include "model/base/error.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <set>

namespace layerscope {
namespace {

int producerIf(const Graph& graph, int tensor, OpKind kind)
{
    const int producer = tensor == noIndex ? noIndex : graph.tensors[tensor].producer;
    return producer != noIndex && graph.nodes[producer].facts.kind == kind ? producer : noIndex;
}

int soleReaderIf(const Graph& graph, int node, OpKind kind)
{
    if (node == noIndex || graph.nodes[node].outputs.empty() || graph.nodes[node].outputs[0] == noIndex)
        return noIndex;
    const std::vector<int>& readers = graph.tensors[graph.nodes[node].outputs[0]].consumers;
    return readers.size() == 1 && graph.nodes[readers[0]].facts.kind == kind ? readers[0] : noIndex;
}

/// Empty if the product is not part of such a layer.
std::vector<int> layerAround(const Graph& graph, int product)
{
    const Node& node = graph.nodes[product];
    const auto isConstant = [&](int tensor) { return tensor != noIndex && graph.tensors[tensor].constant; };
    const int quantize = producerIf(graph, node.input(0), OpKind::DynamicQuantize);
    const auto writes = [&](int member, std::size_t count) {
        return member != noIndex && graph.nodes[member].outputs.size() == count &&
               std::ranges::count(graph.nodes[member].outputs, noIndex) == 0;
    };
    if (!writes(quantize, 3) || !writes(product, 1))
        return {};
    // A node that scales its own sums is the whole layer, with its quantizer.
    if (node.facts.scales == OpScales::OfWeights) {
        const bool hasScales = isConstant(node.input(1)) && graph.tensors[node.input(1)].quantization;
        return hasScales && !node.facts.isProduct() ? std::vector{quantize, product} : std::vector<int>();
    }
    const int cast = soleReaderIf(graph, product, OpKind::Cast);
    const int rescale = soleReaderIf(graph, cast, OpKind::Multiply);
    if (rescale == noIndex || !isConstant(node.input(1)) || (node.input(3) != noIndex && !isConstant(node.input(3))))
        return {};
    const Node& last = graph.nodes[rescale];
    const int scales = std::max(producerIf(graph, last.input(0), OpKind::Multiply),
                                producerIf(graph, last.input(1), OpKind::Multiply));
    if (!writes(scales, 1) || !writes(cast, 1) || !writes(rescale, 1))
        return {};
    return {quantize, scales, product, cast, rescale};
}

void takeOffZeroPoint(Graph& graph, const Node& node)
{
    const bool isConvolution = node.facts.kind == OpKind::Convolution;
    TensorInfo& weights = graph.tensors[node.input(1)];
    Quantization offset{.zeroPoints = {0}};
    if (node.input(3) != noIndex)
        offset.zeroPoints = toIntegers(graph.tensors[node.input(3)].constantValue());
    require(!offset.zeroPoints.empty(), "the weights \"{}\" have an empty zero point, expected at least one value",
            tensorLabel(graph, node.input(1)));
    offset.scales.assign(offset.zeroPoints.size(), 1);
    offset.axis = isConvolution ? 0 : static_cast<int>(weights.shape.value_or(Shape{1}).size()) - 1;
    weights.quantization = std::make_shared<const Quantization>(std::move(offset));
}

} // namespace

DynamicLayers findDynamicLayers(const Graph& graph)
{
    DynamicLayers layers;
    std::set<int> members;
    for (const int node : graph.order) {
        const OpScales scales = graph.nodes[node].facts.scales;
        if (scales != OpScales::Later && scales != OpScales::OfWeights)
            continue;
        if (const std::vector<int> layer = layerAround(graph, node); !layer.empty()) {
            members.insert(layer.begin(), layer.end());
            layers[layer.back()] = layer;
        }
    }
    const auto isMember = [&](int node) { return members.contains(node); };
    for (const auto& [last, layer] : layers) {
        for (const int output : graph.nodes[layer.front()].outputs) {
            if (!std::ranges::all_of(graph.tensors[output].consumers, isMember))
                return {};
        }
    }
    return layers;
}

void widenDynamicLayers(Graph& graph, const DynamicLayers& layers, const std::function<void(Node&)>& useFloatForm)
{
    for (const auto& [last, layer] : layers) {
        if (layer.size() > 2) {
            takeOffZeroPoint(graph, graph.nodes[layer[2]]);
            useFloatForm(graph.nodes[layer[2]]);
        }
        Node& quantize = graph.nodes[layer.front()];
        if (quantize.facts.kind != OpKind::DynamicQuantize)
            continue;
        graph.tensors[quantize.outputs[1]].constant = Constant(Tensor::of<float>({}, {1}));
        useFloatForm(quantize);
    }
}

} // namespace layerscope
