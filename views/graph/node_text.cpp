#include "views/graph/node_text.h"

#include "model/base/error.h"
#include "model/base/text.h"
#include "model/tensor/convert.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace layerscope {
namespace {

constexpr std::int64_t mostValuesShown = 6;
constexpr std::size_t mostWeightsShown = 4;

/// Operators by their name in lower case, without underscores or ONNX's "QLinear". Others only move data.
const std::unordered_map<std::string_view, OperatorFamily>& families()
{
    using enum OperatorFamily;
    static const auto table = [] {
        const std::pair<OperatorFamily, std::string_view> lists[] = {
            {Weighted, "conv conv2d conv3d depthwiseconv2d transposeconv conv3dtranspose convtranspose convinteger "
                       "convolution2dtransposebias deformconv fusedconv fullyconnected gemm qgemm matmul batchmatmul "
                       "matmulinteger matmulintegertofloat matmulnbits einsum attention lstm gru rnn svdf "
                       "unidirectionalsequencelstm bidirectionalsequencelstm unidirectionalsequencernn "
                       "bidirectionalsequencernn dynamicquantizelstm embeddinglookup"},
            {Activation, "relu relu6 relun1to1 relu0to1 prelu leakyrelu elu selu celu gelu mish logistic sigmoid "
                         "hardsigmoid hardswish swish tanh softmax logsoftmax softplus softsign clip erf"},
            {Pooling, "averagepool2d maxpool2d l2pool2d averagepool maxpool lppool globalaveragepool globalmaxpool "
                      "mean sum reducemean reducesum reducemax reducemin reduceprod reducel1 reducel2 argmax argmin "
                      "batchnormalization layernormalization instancenormalization groupnormalization lrn "
                      "rmsnormalization lpnormalization l2normalization localresponsenormalization"},
            {Arithmetic, "add addn sub mul div pow sqrt rsqrt square squareddifference exp log abs neg sin cos floor "
                         "ceil round floordiv floormod mod reciprocal max min maximum minimum sign equal notequal less "
                         "lessequal lessorequal greater greaterequal greaterorequal and or not logicaland logicalor "
                         "logicalnot cumsum"},
            {Quantization, "quantize dequantize quantizelinear dequantizelinear dynamicquantizelinear fakequant cast"},
        };
        std::unordered_map<std::string_view, OperatorFamily> all;
        for (const auto& [family, names] : lists) {
            for (const std::string_view name : split(names, ' '))
                all.emplace(name, family);
        }
        return all;
    }();
    return table;
}

Shape shapeOf(const Graph& graph, int tensor)
{
    return tensor == noIndex ? Shape() : graph.tensors[tensor].shape.value_or(Shape());
}

bool isOnnxConvolution(const Node& node)
{
    return node.op.find("Conv") != std::string::npos && node.domain != customDomain;
}

Shape kernelOf(const Graph& graph, const Node& node)
{
    if (node.attributes.has("filter_height"))
        return {node.attributes.integer("filter_height"), node.attributes.integer("filter_width")};
    const Shape filter = shapeOf(graph, node.input(node.op == "QLinearConv" ? 3 : 1));
    if (node.op.find("CONV") != std::string::npos && filter.size() == 4)
        return {filter[1], filter[2]};
    if (isOnnxConvolution(node) && filter.size() > 2)
        return {filter.begin() + 2, filter.end()};
    return node.attributes.integers("kernel_shape");
}

/// "stride 2" or "stride 2×1"; nothing where every step is 1.
std::string stepsText(std::string_view word, const Shape& steps)
{
    if (std::ranges::all_of(steps, [](std::int64_t step) { return step <= 1; }))
        return {};
    const bool even = std::ranges::count(steps, steps.front()) == std::ssize(steps);
    return fmt::format("{} {}", word, even ? std::to_string(steps.front()) : shapeText(steps));
}

std::string channelsText(const Graph& graph, const Node& node)
{
    const Shape output = shapeOf(graph, node.outputs.empty() ? noIndex : node.outputs.front());
    if (familyOf(node) != OperatorFamily::Weighted || output.size() < 2)
        return {};
    const std::int64_t channels = isOnnxConvolution(node) ? output[1] : output.back();
    const std::int64_t groups = node.attributes.integer("group");
    if (groups > 1)
        return channels < 0 || channels == groups ? plural(groups, "group")
                                                  : fmt::format("{} ch in {}", channels, groups);
    return channels < 0 ? std::string() : fmt::format("{} ch", channels);
}

std::string activationText(const Node& node)
{
    const std::string name = node.attributes.text("fused_activation_function", "NONE");
    return name == "NONE" || name.empty() ? std::string() : name.front() + lowercase(name.substr(1));
}

void append(std::string& line, std::string_view part)
{
    if (!line.empty() && !part.empty())
        line += " · ";
    line += part;
}

std::string summaryOf(const Graph& graph, const Node& node)
{
    const Attributes& options = node.attributes;
    std::string line;
    if (const Shape kernel = kernelOf(graph, node); !kernel.empty()) {
        line = (kernel.size() == 1 ? "kernel " : "") + shapeText(kernel);
        const Shape strides{options.integer("stride_h"), options.integer("stride_w")};
        const Shape dilations{options.integer("dilation_h_factor"), options.integer("dilation_w_factor")};
        append(line, stepsText("stride", options.integers("strides", strides)));
        append(line, stepsText("dilation", options.integers("dilations", dilations)));
    }
    append(line, channelsText(graph, node));
    append(line, activationText(node));
    if (familyOf(node) == OperatorFamily::Quantization) {
        const bool known = !node.outputs.empty() && node.outputs.front() != noIndex &&
                           graph.tensors[node.outputs.front()].type != ElementType::Unknown;
        return known ? fmt::format("to {}", nameOf(graph.tensors[node.outputs.front()].type)) : line;
    }
    for (const std::string_view name : {"axis", "axes", "perm", "mode", "alpha", "block_size", "blocksize"}) {
        if (const AttributeValue* value = options.find(name); value != nullptr && line.empty())
            line = fmt::format("{} {}", name, attributeText(*value));
    }
    return line;
}

std::string valuesText(const TensorInfo& tensor)
{
    std::vector<std::string> values;
    const Tensor value = tensor.constantValue();
    if (isInteger(value.type()) && !tensor.quantization) {
        for (const std::int64_t number : toIntegers(value))
            values.push_back(number == std::numeric_limits<std::int64_t>::max() ? "end" : std::to_string(number));
    } else {
        for (const double number : toDoubles(realValues(value)))
            values.push_back(numberText(number));
    }
    return tensor.shape->empty() ? values.at(0) : fmt::format("[{}]", fmt::join(values, ", "));
}

std::string weightText(const TensorInfo& tensor, bool withValues)
{
    if (!tensor.shape)
        return "⟨?⟩";
    if (withValues && tensor.constant && tensor.hasFixedShape()) {
        const auto text =
            attempt([&] { return elementCount(*tensor.shape) > mostValuesShown ? std::string() : valuesText(tensor); });
        if (text && !text->empty())
            return *text;
    }
    return fmt::format("{}⟨{}⟩", tensor.isVariable ? "state " : "", shapeText(*tensor.shape));
}

} // namespace

OperatorFamily familyOf(const Node& node)
{
    if (!node.subgraphs.empty())
        return OperatorFamily::Control;
    std::string name = lowercase(node.op);
    std::erase(name, '_');
    const auto found = families().find(std::string_view(name).substr(name.starts_with("qlinear") ? 7 : 0));
    return found == families().end() ? OperatorFamily::Movement : found->second;
}

std::string nodeSummary(const Graph& graph, int node)
{
    // An attribute of the wrong kind is the engine's to report; the node is drawn all the same.
    return attempt([&] { return summaryOf(graph, graph.nodes[node]); }).value_or("");
}

std::string weightsText(const Graph& graph, int node, std::span<const int> tensors)
{
    const bool weighted = familyOf(graph.nodes[node]) == OperatorFamily::Weighted;
    std::string line;
    std::size_t shown = 0;
    for (const int index : tensors) {
        const TensorInfo& tensor = graph.tensors[index];
        // The scales and zero points of QLinear operators would crowd out their filters.
        if (weighted && tensor.shape && tensor.shape->empty())
            continue;
        if (shown++ == mostWeightsShown)
            return line + " …";
        line += (line.empty() ? "" : " ") + weightText(tensor, !weighted);
    }
    return weighted && !line.empty() ? "weights " + line : line;
}

std::string typeAndShapeText(const TensorInfo& tensor)
{
    const std::string type(nameOf(tensor.type));
    return tensor.shape ? type + " " + shapeText(*tensor.shape) : type;
}

} // namespace layerscope
