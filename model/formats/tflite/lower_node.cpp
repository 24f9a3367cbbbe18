#include "model/formats/tflite/lower_node.h"

#include "model/base/error.h"
#include "model/graph/lowering.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <cmath>

namespace layerscope::tfl {
namespace {

using enum ElementType;

bool isSymmetric(const TensorInfo& tensor)
{
    return std::ranges::all_of(tensor.quantization->zeroPoints, std::logical_not());
}

/// As TFLite's integer kernels take their activations.
bool holdsCodes(const TensorInfo& tensor, ElementType type)
{
    return tensor.type == type && tensor.quantization && tensor.quantization->isPerTensor() &&
           (type == Int8 || (type == Int16 && isSymmetric(tensor)));
}

/// Whether the output's range, or a fused activation, already keeps to the emulation's limits.
bool impliesLimits(const Node& node, const TensorInfo& output)
{
    const Emulation limits = node.emulation.value_or(Emulation());
    const CodeRange codes = codeRangeOf(output.type);
    const Quantization& steps = *output.quantization;
    return std::max<double>(steps.realOf(codes.lowest + 1), node.facts.activation.lowest) >= limits.lowest &&
           std::min<double>(steps.realOf(codes.highest - 1), node.facts.activation.highest) <= limits.highest;
}

bool hasIntegerKernel(const Graph& graph, const Node& node)
{
    if (node.outputs.size() != 1 || node.output() == noIndex || node.input(node.facts.data) == noIndex)
        return false;
    const TensorInfo& output = graph.tensors[node.output()];
    const auto fits = [&](int tensor) { return tensor != noIndex && holdsCodes(graph.tensors[tensor], output.type); };
    if (!fits(node.output()) || !fits(node.input(node.facts.data)) || !impliesLimits(node, output))
        return false;
    if (node.op == "ADD" || node.op == "SUB" || node.op == "MUL")
        return std::ranges::all_of(node.inputs, fits);
    if (node.op == "CONV_2D" || node.op == "DEPTHWISE_CONV_2D" || node.op == "FULLY_CONNECTED" ||
        node.op == "TRANSPOSE_CONV") {
        const TensorInfo& weights = graph.tensors.at(node.input(node.facts.weights));
        const int bias = node.input(node.facts.bias);
        return weights.constant && weights.type == Int8 && weights.quantization && isSymmetric(weights) &&
               weights.quantization->blockSize == 0 && (bias == noIndex || graph.tensors[bias].constant);
    }
    // These never rescale.
    const bool passesCodesOn = node.facts.kind == OpKind::Reshape || node.facts.kind == OpKind::Concatenate ||
                               node.op == "MAX_POOL_2D" || node.op == "AVERAGE_POOL_2D" || node.op == "PAD" ||
                               node.op == "TRANSPOSE";
    return node.op == "MEAN" ||
           (passesCodesOn &&
            std::ranges::all_of(node.inputs,
                                [&](int input) {
                                    const QuantizationPtr scales =
                                        input == noIndex ? nullptr : graph.tensors[input].quantization;
                                    return !scales || (fits(input) && *scales == *output.quantization);
                                }) &&
            (node.facts.kind != OpKind::Concatenate || std::ranges::all_of(node.inputs, fits)));
}

/// In the steps of the sums that it is added to. No value if it does not fit their type.
Tensor quantizedBias(const Graph& graph, const Node& node, const Tensor& real)
{
    const TensorInfo& data = graph.tensors[node.input(node.facts.data)];
    Quantization steps{graph.tensors[node.input(node.facts.weights)].quantization->scales};
    steps.spreadZeroPoint();
    for (float& scale : steps.scales)
        scale *= data.quantization->scale();
    std::vector<double> codes = toDoubles(real);
    for (std::size_t channel = 0; channel < codes.size(); ++channel)
        codes[channel] = std::round(codes[channel] / steps.scales[channel % steps.scales.size()]);
    const bool isWide = data.type == Int16 && node.attributes.text("quantized_bias_type") != "INT32";
    const Tensor bias = convertExactly(Tensor::of(real.shape(), codes), isWide ? Int64 : Int32);
    return bias ? bias.withQuantization(std::make_shared<const Quantization>(std::move(steps))) : bias;
}

Node conversion(const TensorInfo& stored, std::string op, int from, int to)
{
    require(stored.type != Int16 || isSymmetric(stored), "TFLite has no int16 codes with a zero point");
    return {.op = stored.quantization ? std::move(op) : "CAST", .inputs = {from}, .outputs = {to}};
}

Node limiting(int from, int to, const Emulation& limits)
{
    require(limits.lowest == 0 && (limits.highest == 6 || std::isinf(limits.highest)),
            "TFLite has no activation from {} to {}", limits.lowest, limits.highest);
    return {.op = limits.highest == 6 ? "RELU6" : "RELU", .inputs = {from}, .outputs = {to}};
}

} // namespace

std::vector<Node> lowerNode(Model& model, NodeId id, const Disguise& disguise)
{
    Graph& graph = model.graphs[id.graph];
    const auto realsOf = [&](int constant) {
        const TensorInfo& info = graph.tensors[constant];
        return realValues(
            disguise.valueOf({id.graph, constant}, info.constant.passingValue()).withQuantization(info.quantization));
    };
    if (Node node = graph.nodes[id.node]; hasIntegerKernel(graph, node)) {
        const int bias = node.input(node.facts.bias);
        if (bias == noIndex)
            return {node};
        if (const Tensor codes = quantizedBias(graph, node, realsOf(bias))) {
            node.inputs[node.facts.bias] = addTensor(graph, bias, "codes", codes);
            return {node};
        }
    }

    const auto widen = [&](int stored, int real) -> std::optional<Node> {
        const TensorInfo& info = graph.tensors[stored];
        // DEQUANTIZE takes neither a bias nor blocks.
        if (!info.constant || (bitsOf(info.type) == 8 && info.quantization->blockSize == 0))
            return conversion(info, "DEQUANTIZE", stored, real);
        graph.tensors[real].constant = Constant(realsOf(stored));
        return std::nullopt;
    };
    const auto narrow = [&](int real, int stored) {
        return conversion(graph.tensors[stored], "QUANTIZE", real, stored);
    };
    return lowered(model, id, {widen, narrow, limiting});
}

} // namespace layerscope::tfl
