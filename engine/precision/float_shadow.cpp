#include "engine/precision/float_shadow.h"

#include "engine/precision/dynamic_layers.h"
#include "engine/precision/roles.h"
#include "engine/runtime/emulation.h"

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

constexpr std::int64_t onnxFloat = 1;
constexpr std::int64_t onnxFloat16 = 10;
constexpr std::int64_t onnxBFloat16 = 16;
constexpr int floatOpset = 13;

struct FloatForm {
    std::string_view integerOp;
    std::string_view floatOp;
    /// The positions of the inputs that are values, not scales or zero points.
    std::vector<std::size_t> operands;
};

const FloatForm* floatFormOf(const Node& node)
{
    static const FloatForm forms[] = {
        {"QLinearConv", "Conv", {0, 3, 8}},
        {"QLinearMatMul", "MatMul", {0, 3}},
        {"QGemm", "Gemm", {0, 3, 6}},
        {"QLinearAdd", "Add", {0, 3}},
        {"QLinearMul", "Mul", {0, 3}},
        {"QLinearSigmoid", "Sigmoid", {0}},
        {"QLinearLeakyRelu", "LeakyRelu", {0}},
        {"QLinearSoftmax", "Softmax", {0}},
        {"QLinearAveragePool", "AveragePool", {0}},
        {"QLinearGlobalAveragePool", "GlobalAveragePool", {0}},
        {"QLinearConcat", "Concat", {}},
    };
    const auto* found = std::ranges::find(forms, node.op, &FloatForm::integerOp);
    return found == std::end(forms) || node.attributes.flag("channels_last") ? nullptr : found;
}

void useFloatForm(Node& node, const FloatForm& form)
{
    std::vector<int> inputs;
    for (const std::size_t position : form.operands) {
        if (node.input(position) != noIndex)
            inputs.push_back(node.input(position));
    }
    // The output's scale and zero point come first, then each input with its own two.
    for (std::size_t position = 2; form.floatOp == "Concat" && position < node.inputs.size(); position += 3)
        inputs.push_back(node.inputs[position]);
    if (form.floatOp == "Gemm")
        node.attributes.set("beta", node.attributes.number("alpha", 1));
    node.inputs = std::move(inputs);
    node.op = form.floatOp;
    node.domain.clear();
    node.version = static_cast<int>(node.attributes.integer("opset", floatOpset));
}

/// An integer kernel adds its bias to the raw sum, whatever scale the file states for it.
void giveBiasItsTrueScale(Graph& graph, const Node& node)
{
    const WeightSlots slots = weightSlotsOf(node);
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

/// ONNX weights stay codes where a DequantizeLinear of their own makes floats of them.
std::vector<bool> findTensorsToWiden(const Graph& graph, Format format)
{
    const std::vector<bool> isFixed = findFixedTensors(graph);
    std::vector<bool> widens;
    for (const TensorInfo& tensor : graph.tensors) {
        const bool readAsCodes = std::ranges::any_of(tensor.consumers, [&](int consumer) {
            const Role role = roleOf(graph.nodes[consumer]);
            return role == Role::Converts || role == Role::Moves;
        });
        const bool staysCodes = format == Format::Onnx && isFixed[widens.size()] && tensor.quantization && readAsCodes;
        widens.push_back(!storageOf(tensor).isExact() && !staysCodes);
    }
    return widens;
}

void widenNode(Node& node, const std::vector<bool>& widens, Format format)
{
    const auto isWidened = [&](int tensor) { return tensor != noIndex && widens[tensor]; };
    const bool quantizes = (node.op == "QuantizeLinear" || node.op == "QUANTIZE") && !node.outputs.empty() &&
                           isWidened(node.outputs.front());
    const bool dequantizes = (node.op == "DequantizeLinear" || node.op == "DEQUANTIZE") && isWidened(node.input(0));
    if (quantizes || dequantizes) {
        node = {.op = format == Format::TfLite ? "CAST" : "Identity",
                .name = node.name,
                .version = format == Format::TfLite ? 1 : floatOpset,
                .inputs = {node.input(0)},
                .outputs = node.outputs};
    } else if (node.op == "Cast") {
        if (const std::int64_t to = node.attributes.integer("to"); to == onnxFloat16 || to == onnxBFloat16)
            node.attributes.set("to", onnxFloat);
    }
    node.intermediates.clear();
}

void widenGraph(Graph& graph, Format format)
{
    widenDynamicLayers(graph, findDynamicLayers(graph));
    for (Node& node : graph.nodes) {
        if (const FloatForm* form = floatFormOf(node))
            useFloatForm(node, *form);
        if (roleOf(node) == Role::Weighted && !node.op.ends_with("Integer"))
            giveBiasItsTrueScale(graph, node);
    }
    const std::vector<bool> widens = findTensorsToWiden(graph, format);
    for (Node& node : graph.nodes)
        widenNode(node, widens, format);
    for (std::size_t tensor = 0; tensor < widens.size(); ++tensor) {
        if (widens[tensor])
            widen(graph.tensors[tensor]);
    }
}

void inheritScales(Graph& graph)
{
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
        widenGraph(graph, shadow.format);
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
        const bool isSaid = producer.attributes.text("fused_activation_function") == "RELU6";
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
        return !findDynamicLayers(graph).empty();
    });
}

} // namespace layerscope
