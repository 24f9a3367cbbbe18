#include "engine/precision/float_shadow.h"

#include "engine/precision/roles.h"
#include "engine/runtime/emulation.h"
#include "model/graph/dynamic_layers.h"
#include "model/graph/model_format.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace layerscope {
namespace {

/// An integer kernel adds its bias to the raw sum, whatever scale the file states for it.
void giveBiasItsTrueScale(Graph& graph, const Node& node)
{
    const OpFacts& slots = node.facts;
    if (node.input(slots.data) == noIndex || node.input(slots.weights) == noIndex || node.input(slots.bias) == noIndex)
        return;
    const QuantizationPtr data = graph.tensors[node.input(slots.data)].quantization;
    const QuantizationPtr weights = graph.tensors[node.input(slots.weights)].quantization;
    TensorInfo& bias = graph.tensors[node.input(slots.bias)];
    if (!data || !weights || !isInteger(bias.type))
        return;
    Quantization product{.axis = bias.shape && !bias.shape->empty() ? static_cast<int>(bias.shape->size()) - 1 : 0};
    for (const float scale : weights->scales)
        product.scales.push_back(scale * data->scale());
    product.zeroPoints.resize(product.scales.size());
    bias.quantization = std::make_shared<const Quantization>(std::move(product));
}

/// Weights stay codes where a node that is handed their scale makes floats of them.
std::vector<bool> findTensorsToWiden(const Graph& graph, const ModelFormat& format)
{
    const std::vector<bool> isFixed = findFixedTensors(graph);
    std::vector<bool> widens;
    for (const TensorInfo& tensor : graph.tensors) {
        const bool readAsCodes = std::ranges::any_of(tensor.consumers, [&](int consumer) {
            const Role role = roleOf(graph.nodes[consumer]);
            return role == Role::Converts || role == Role::Moves;
        });
        const bool staysCodes = !format.declaresTensors && isFixed[widens.size()] && tensor.quantization && readAsCodes;
        widens.push_back(!storageOf(tensor).isExact() && !staysCodes);
    }
    return widens;
}

/// The product reads the input as it is, and the weights bring their own scales, so nothing is left to rescale.
void widenDynamicLayers(Graph& graph, const std::function<void(Node&)>& useFloatForm)
{
    for (const auto& [last, layer] : findDynamicLayers(graph)) {
        if (layer.scales != noIndex) {
            attachWeightScales(graph, layer);
            useFloatForm(graph.nodes[layer.product]);
            Node copying = graph.nodes[layer.cast];
            copying.name = graph.nodes[last].name;
            copying.inputs = copying.outputs;
            copying.outputs = graph.nodes[last].outputs;
            graph.nodes[last] = std::move(copying);
        }
        Node& quantizer = graph.nodes[layer.quantizer];
        graph.nodes[layer.product].inputs.front() = quantizer.input(0);
        if (quantizer.facts.kind != OpKind::DynamicQuantize)
            continue;
        graph.tensors[quantizer.outputs[1]].constant = Constant(Tensor::of<float>({}, {1}));
        useFloatForm(quantizer);
    }
}

void widenGraph(Graph& graph, const ModelFormat& format)
{
    const auto useFloatForm = [&](Node& node) {
        if (format.useFloatForm)
            format.useFloatForm(graph, node);
        describeNode(format, graph, node);
    };
    widenDynamicLayers(graph, useFloatForm);
    for (Node& node : graph.nodes) {
        if (node.facts.scales == OpScales::AmongInputs || node.facts.scales == OpScales::OfWeights)
            useFloatForm(node);
        if (node.facts.isProduct() && node.facts.scales == OpScales::OfTensors)
            giveBiasItsTrueScale(graph, node);
    }

    const std::vector<bool> widens = findTensorsToWiden(graph, format);
    const auto isWidened = [&](int tensor) { return tensor != noIndex && widens[tensor]; };
    for (Node& node : graph.nodes) {
        if ((node.facts.quantizes() && isWidened(node.output())) ||
            (node.facts.dequantizes() && isWidened(node.input(0))) || node.facts.kind == OpKind::Cast)
            useFloatForm(node);
        node.intermediates.clear();
    }
    for (std::size_t tensor = 0; tensor < widens.size(); ++tensor) {
        if (widens[tensor])
            widen(graph.tensors[tensor]);
    }
}

void inheritScales(Graph& graph)
{
    for (const auto& [last, layer] : findDynamicLayers(graph))
        attachWeightScales(graph, layer);
    for (const int index : graph.order) {
        const Node& node = graph.nodes[index];
        const Role role = roleOf(node);
        if ((role != Role::Moves && role != Role::Concatenates) || node.input(0) == noIndex || node.outputs.empty())
            continue;
        const TensorInfo& source = graph.tensors[node.input(0)];
        if (source.constant || !storageOf(source).hasSteps())
            continue;
        for (const int output : node.outputs) {
            if (output != noIndex && graph.tensors[output].type == source.type && !graph.tensors[output].quantization)
                graph.tensors[output].quantization = source.quantization;
        }
    }
}

} // namespace

ModelPtr withInheritedScales(const Model& model)
{
    Model completed = model;
    for (Graph& graph : completed.graphs)
        inheritScales(graph);
    return std::make_shared<const Model>(std::move(completed));
}

ModelPtr floatShadow(const Model& model)
{
    Model shadow = model;
    for (Graph& graph : shadow.graphs)
        widenGraph(graph, *shadow.format);
    connect(shadow);
    return std::make_shared<const Model>(std::move(shadow));
}

std::vector<Interval> impliedActivations(const Graph& graph)
{
    constexpr double relu6Limit = 6;
    std::vector<Interval> limits(graph.tensors.size(), Interval::everything());
    for (std::size_t index = 0; index < limits.size(); ++index) {
        const TensorInfo& tensor = graph.tensors[index];
        const Storage storage = storageOf(tensor);
        if (tensor.producer == noIndex || !storage.hasSteps() || storage.range().lowest != 0)
            continue;
        const Node& producer = graph.nodes[tensor.producer];
        const bool quantizesAnInput =
            roleOf(producer) == Role::Converts && std::ranges::count(graph.inputs, producer.input(0)) > 0;
        const bool isSaid =
            !producer.facts.activation.fusedName.empty() && producer.facts.activation.highest == relu6Limit;
        if (quantizesAnInput || isSaid || roleOf(producer) == Role::Moves)
            continue;
        limits[index].lowest = 0;
        if (std::abs(storage.range().highest - relu6Limit) < relu6Limit / 200)
            limits[index].highest = relu6Limit;
    }
    return limits;
}

bool hasReducedPrecision(const Model& model)
{
    return std::ranges::any_of(model.graphs, [](const Graph& graph) {
        const std::vector<bool> isFixed = findFixedTensors(graph);
        for (std::size_t index = 0; index < isFixed.size(); ++index) {
            const TensorInfo& tensor = graph.tensors[index];
            // Weights that are only widened before use are the same in the shadow.
            const bool entersAKernel = std::ranges::any_of(
                tensor.consumers, [&](int consumer) { return roleOf(graph.nodes[consumer]) != Role::Converts; });
            if (!storageOf(tensor).isExact() && (!isFixed[index] || entersAKernel))
                return true;
        }
        const auto hasCodedWeights = [](const Node& node) { return node.facts.scales == OpScales::OfWeights; };
        return std::ranges::any_of(graph.nodes, hasCodedWeights) || !findDynamicLayers(graph).empty();
    });
}

} // namespace layerscope
