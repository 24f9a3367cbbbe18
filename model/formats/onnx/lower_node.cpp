#include "model/formats/onnx/lower_node.h"

#include "model/base/error.h"
#include "model/formats/onnx/derive_quantization.h"
#include "model/formats/onnx/read_onnx.h"
#include "model/tensor/packed.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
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
    constexpr int firstOpsetWithBlocks = 21;
    require(graph.tensors[stored].quantization->blockSize == 0 || opset >= firstOpsetWithBlocks,
            "the model's opset is {}, and ONNX has had a scale for each block only since opset {}", opset,
            firstOpsetWithBlocks);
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

/// The float form of a product may be a Gemm on a batch of matrices, which the file's opset need not have.
void spellOutBatchedProducts(Graph& graph, std::vector<WrittenNode>& steps, int opset)
{
    for (auto step = steps.begin(); step != steps.end(); ++step) {
        Node& own = step->node;
        if (!own.emulation || own.op != "Gemm" || own.version <= opset || own.input(0) == noIndex ||
            graph.tensors[own.input(0)].shape.value_or(Shape()).size() == 2 || own.attributes.flag("transA") ||
            own.attributes.flag("transB") || own.attributes.number("alpha", 1) != 1)
            continue;
        const int bias = own.input(2);
        own.op = "MatMul";
        own.inputs.resize(2);
        if (bias != noIndex && own.output() != noIndex) {
            const int sum = std::exchange(own.outputs[0], addTensor(graph, own.output(), "product"));
            step = steps.insert(step + 1, {{.op = "Add", .inputs = {own.output(), bias}, .outputs = {sum}}});
        }
    }
}

/// Of the scales, zero points and limits that have been added, equal ones become one.
void shareSettings(const Graph& graph, std::vector<WrittenNode>& steps, std::size_t firstAdded)
{
    std::map<std::tuple<ElementType, Shape, std::string>, int> known;
    for (WrittenNode& step : steps) {
        // Where ONNX Runtime makes signed weights unsigned, it fails on a zero point that two of them share.
        const bool hasWeights = std::ranges::any_of(step.node.inputs, [&](int input) {
            return input != noIndex && graph.tensors[input].constant && graph.tensors[input].quantization;
        });
        for (int& input : step.node.inputs) {
            if (std::cmp_less(input, firstAdded) || (hasWeights && graph.tensors[input].type == ElementType::Int8))
                continue;
            const TensorInfo& info = graph.tensors[input];
            if (info.constant && !info.quantization && info.shape && info.shape->size() <= 1) {
                const std::string bytes = packedBytes(info.constant.value());
                input = known.try_emplace({info.type, *info.shape, bytes}, input).first->second;
            }
        }
    }
}

/// A file that has been written before may have the name that an added tensor was given.
void makeNamesUnique(Model& model, int graph, std::size_t firstAdded)
{
    std::multiset<std::string> names;
    for (const Graph& each : model.graphs) {
        for (const TensorInfo& tensor : each.tensors)
            names.insert(tensor.name);
    }
    for (TensorInfo& added : std::span(model.graphs[graph].tensors).subspan(firstAdded)) {
        names.erase(names.find(added.name));
        while (names.contains(added.name))
            added.name += '_';
        names.insert(added.name);
    }
}

} // namespace

std::vector<WrittenNode> lowerNodes(Model& model, const Writing& writing, const Cut& cut, int opset)
{
    Graph& graph = model.graphs[cut.graph];
    const auto convert = [&](int from, int to) -> std::vector<Node> {
        if (!isNarrow(graph.tensors[from]) || !isNarrow(graph.tensors[to]))
            return {conversion(graph, from, to, opset)};
        const int real = addTensor(graph, to, Form{ElementType::Float32});
        return {conversion(graph, from, real, opset), conversion(graph, real, to, opset)};
    };
    const auto limit = [&](int from, int to, const Emulation& limits) {
        return clipping(graph, from, to, limits, opset);
    };
    std::vector<WrittenNode> steps = lowered(model, writing, cut, {convert, limit});
    spellOutBatchedProducts(graph, steps, opset);
    const std::size_t firstAdded = writing.original.graphs[cut.graph].tensors.size();
    if (graph.tensors.size() > firstAdded) {
        // A disguise gives each constant values of its own.
        if (!writing.disguise.replaceConstant)
            shareSettings(graph, steps, firstAdded);
        makeNamesUnique(model, cut.graph, firstAdded);
    }
    return steps;
}

} // namespace layerscope::onnx
