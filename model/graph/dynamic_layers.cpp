#include "model/graph/dynamic_layers.h"

#include "model/base/error.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <iterator>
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

} // namespace

std::vector<int> DynamicLayer::nodes() const
{
    std::vector<int> all{quantizer, scales, product, cast, rescale};
    std::erase(all, noIndex);
    return all;
}

std::optional<DynamicLayer> dynamicLayerAround(const Graph& graph, int product)
{
    const Node& node = graph.nodes[product];
    const auto isConstant = [&](int tensor) { return tensor != noIndex && graph.tensors[tensor].constant; };
    const auto writes = [&](int member, std::size_t count) {
        return member != noIndex && graph.nodes[member].outputs.size() == count &&
               std::ranges::count(graph.nodes[member].outputs, noIndex) == 0;
    };
    DynamicLayer layer{producerIf(graph, node.input(0), OpKind::DynamicQuantize), product};
    if (!writes(layer.quantizer, 3) || !writes(product, 1) || !isConstant(node.input(1)))
        return {};
    if (node.facts.scales == OpScales::OfWeights && graph.tensors[node.input(1)].quantization &&
        !node.facts.isProduct())
        return layer;
    layer.cast = soleReaderIf(graph, product, OpKind::Cast);
    layer.rescale = soleReaderIf(graph, layer.cast, OpKind::Multiply);
    if (node.facts.scales != OpScales::Later || layer.rescale == noIndex ||
        (node.input(3) != noIndex && !isConstant(node.input(3))))
        return {};
    const Node& last = graph.nodes[layer.rescale];
    layer.scales = std::max(producerIf(graph, last.input(0), OpKind::Multiply),
                            producerIf(graph, last.input(1), OpKind::Multiply));
    if (!writes(layer.scales, 1) || !writes(layer.cast, 1) || !writes(layer.rescale, 1))
        return {};
    const Node& scales = graph.nodes[layer.scales];
    const int inputScale = graph.nodes[layer.quantizer].outputs[1];
    layer.weightScalePosition = scales.input(0) == inputScale ? 1 : 0;
    const bool isWhole = scales.input(1 - layer.weightScalePosition) == inputScale &&
                         isConstant(scales.input(layer.weightScalePosition));
    return isWhole ? std::optional(layer) : std::nullopt;
}

DynamicLayers findDynamicLayers(const Graph& graph)
{
    DynamicLayers layers;
    std::set<int> members;
    for (const int node : graph.order) {
        if (const std::optional<DynamicLayer> layer = dynamicLayerAround(graph, node)) {
            std::ranges::copy(layer->nodes(), std::inserter(members, members.end()));
            layers[layer->last()] = *layer;
        }
    }
    const auto isMember = [&](int node) { return members.contains(node); };
    for (const auto& [last, layer] : layers) {
        for (const int output : graph.nodes[layer.quantizer].outputs) {
            if (!std::ranges::all_of(graph.tensors[output].consumers, isMember))
                return {};
        }
    }
    return layers;
}

void attachWeightScales(Graph& graph, const DynamicLayer& layer)
{
    if (layer.scales == noIndex)
        return;
    const Node& node = graph.nodes[layer.product];
    const auto constantAt = [&](int tensor) { return graph.tensors[tensor].constant.value(); };
    TensorInfo& weights = graph.tensors[node.input(1)];
    Quantization steps{toVector<float>(constantAt(graph.nodes[layer.scales].input(layer.weightScalePosition))),
                       node.input(3) == noIndex ? Shape{0} : toIntegers(constantAt(node.input(3)))};
    require(!steps.zeroPoints.empty() && !steps.scales.empty(),
            "the weights \"{}\" have an empty zero point or scale, expected at least one value",
            tensorLabel(graph, node.input(1)));
    if (steps.isPerTensor())
        steps.scales.resize(steps.zeroPoints.size(), steps.scale());
    steps.spreadZeroPoint();
    require(steps.scales.size() == steps.zeroPoints.size(), "the weights \"{}\" have {} scales, but {} zero points",
            tensorLabel(graph, node.input(1)), steps.scales.size(), steps.zeroPoints.size());
    if (!steps.isPerTensor())
        steps.axis = static_cast<int>(unsignedAxis(weights.shape.value_or(Shape{1}).size(), node.facts.channelAxis));
    weights.quantization = std::make_shared<const Quantization>(std::move(steps));
}

} // namespace layerscope
