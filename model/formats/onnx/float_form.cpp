#include "model/formats/onnx/float_form.h"

#include "model/formats/onnx/read_onnx.h"

#include <algorithm>

namespace layerscope::onnx {
namespace {

struct FloatForm {
    std::string_view integerOp;
    std::string_view floatOp;
    /// The positions of the inputs that are values, not scales or zero points.
    std::vector<std::size_t> operands;
    std::string_view domain;
};

const FloatForm* formOf(const Graph& graph, const Node& node)
{
    static const FloatForm forms[] = {
        {"QuantizeLinear", "Identity", {0}},
        {"DequantizeLinear", "Identity", {0}},
        {"DynamicQuantizeLinear", "Identity", {0}},
        {"ConvInteger", "Conv", {0, 1}},
        {"MatMulInteger", "MatMul", {0, 1}},
        {"DynamicQuantizeMatMul", "Gemm", {0, 1, 4}},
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
        {"QLinearWhere", "Where", {0, 1, 4}},
        {"QAttention", "Attention", {0, 1, 2, 5, 8}, "com.microsoft"},
    };
    const auto* found = std::ranges::find(forms, node.op, &FloatForm::integerOp);
    const bool lacksScales = node.facts.scales == OpScales::OfWeights &&
                             (node.input(1) == noIndex || !graph.tensors[node.input(1)].quantization);
    // Its input stays codes where their scale is still computed in the run.
    const bool takesCodes = node.op == "QAttention" &&
                            (node.input(3) == noIndex || !graph.tensors[node.input(3)].constant) &&
                            (node.input(0) == noIndex || !graph.tensors[node.input(0)].quantization);
    return found == std::end(forms) || lacksScales || takesCodes || node.attributes.flag("channels_last") ? nullptr
                                                                                                          : found;
}

} // namespace

void useFloatForm(const Graph& graph, Node& node)
{
    if (node.op == "Cast" && isSmallFloat(elementTypeOfOnnx(node.attributes.integer("to"))) &&
        bitsOf(elementTypeOfOnnx(node.attributes.integer("to"))) == 16)
        node.attributes.set("to", std::int64_t{onnxDataTypeOf(ElementType::Float32)});
    if (node.op == "MatMulNBits")
        node.attributes.set("accuracy_level", std::int64_t{0});
    const FloatForm* form = formOf(graph, node);
    if (!form)
        return;

    std::vector<int> inputs;
    for (const std::size_t position : form->operands)
        inputs.push_back(node.input(position));
    while (!inputs.empty() && inputs.back() == noIndex)
        inputs.pop_back();
    // The output's scale and zero point come first, then each input with its own two.
    for (std::size_t position = 2; form->floatOp == "Concat" && position < node.inputs.size(); position += 3)
        inputs.push_back(node.inputs[position]);
    if (form->floatOp == "Gemm")
        node.attributes.set("beta", node.attributes.number("alpha", 1));
    node.inputs = std::move(inputs);
    node.op = form->floatOp;
    node.domain = form->domain;
    if (!node.domain.empty())
        return;
    node.outputs.resize(std::min<std::size_t>(node.outputs.size(), 1));
    node.version = static_cast<int>(node.attributes.integer("opset", floatFormOpset));
}

} // namespace layerscope::onnx
