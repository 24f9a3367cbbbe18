#include "model/formats/onnx/lower_node.h"

#include "model/formats/onnx/derive_quantization.h"
#include "model/formats/onnx/read_onnx.h"
#include "model/graph/lowering.h"

#include <algorithm>
#include <utility>

namespace layerscope::onnx {
namespace {

Node conversion(Graph& graph, int from, int to, int opset)
{
    const bool narrows = isNarrow(graph.tensors[to]);
    const int stored = narrows ? to : from;
    Node node{.op = narrows ? "QuantizeLinear" : "DequantizeLinear", .inputs = {from}, .outputs = {to}};
    if (!graph.tensors[stored].quantization) {
        node.op = "Cast";
        node.attributes.set("to", std::int64_t{onnxDataTypeOf(graph.tensors[to].type)});
        return node;
    }
    // ONNX Runtime's own pair does in any opset what ONNX's learned only in these.
    const int bits = bitsOf(graph.tensors[stored].type);
    const int firstOpset = bits == 4 || bits == 16 ? 21 : graph.tensors[stored].quantization->isPerTensor() ? 10 : 13;
    node.domain = opset < firstOpset ? "com.microsoft" : "";
    giveScales(graph, node, 1, stored);
    return node;
}

Node clipping(Graph& graph, int from, int to, const Emulation& limits, int opset)
{
    Node node{.op = "Clip", .inputs = {from}, .outputs = {to}};
    for (const auto& [name, limit] : {std::pair("min", limits.lowest), {"max", limits.highest}}) {
        if (opset < 11)
            node.attributes.set(name, double{limit});
        else
            node.inputs.push_back(addTensor(graph, to, name, Tensor::of<float>({}, {limit})));
    }
    return node;
}

} // namespace

std::vector<Node> lowerNode(Model& model, NodeId id, int opset)
{
    Graph& graph = model.graphs[id.graph];
    const auto convert = [&](int from, int to) { return conversion(graph, from, to, opset); };
    const auto limit = [&](int from, int to, const Emulation& limits) {
        return clipping(graph, from, to, limits, opset);
    };
    std::vector<Node> steps = lowered(model, id, {convert, convert, limit});

    // The float form of a product may be a Gemm on a batch of matrices, which the file's opset need not have.
    const auto own = std::ranges::find_if(steps, [](const Node& node) { return node.emulation.has_value(); });
    if (own->op != "Gemm" || own->version <= opset || own->input(0) == noIndex ||
        graph.tensors[own->input(0)].shape.value_or(Shape()).size() == 2 || own->attributes.flag("transA") ||
        own->attributes.flag("transB") || own->attributes.number("alpha", 1) != 1)
        return steps;
    const int bias = own->input(2);
    own->op = "MatMul";
    own->inputs.resize(2);
    if (bias != noIndex && own->output() != noIndex) {
        const int sum = std::exchange(own->outputs[0], addTensor(graph, own->output(), "product"));
        steps.insert(own + 1, {.op = "Add", .inputs = {own->output(), bias}, .outputs = {sum}});
    }
    return steps;
}

} // namespace layerscope::onnx
