#include "views/graph/node_text.h"

#include "model/base/error.h"
#include "model/base/text.h"
#include "model/tensor/convert.h"

#include <fmt/format.h>

#include <algorithm>

namespace layerscope {
namespace {

constexpr std::int64_t mostValuesShown = 6;
constexpr std::size_t mostWeightsShown = 4;

Shape shapeOf(const Graph& graph, int tensor)
{
    return tensor == noIndex ? Shape() : graph.tensors[tensor].shape.value_or(Shape());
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
    if (cardStyleOf(node) != CardStyle::Weighted || output.size() < 2)
        return {};
    const std::int64_t channels = node.facts.window.channelsFirst ? output[1] : output.back();
    const std::int64_t groups = node.facts.window.groups;
    if (groups > 1)
        return channels < 0 || channels == groups ? plural(groups, "group")
                                                  : fmt::format("{} ch in {}", channels, groups);
    return channels < 0 ? std::string() : fmt::format("{} ch", channels);
}

std::string activationText(const Node& node)
{
    const std::string name = printable(node.facts.activation.fusedName);
    return name.empty() ? std::string() : name.front() + lowercase(name.substr(1));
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
    if (const WindowFacts& window = node.facts.window; !window.kernel.empty()) {
        line = (window.kernel.size() == 1 ? "kernel " : "") + shapeText(window.kernel);
        append(line, stepsText("stride", window.strides));
        append(line, stepsText("dilation", window.dilations));
    }
    append(line, channelsText(graph, node));
    append(line, activationText(node));
    if (node.facts.packedWeights != noInput)
        append(line,
               fmt::format("{} bits in blocks of {}", options.integer("bits", 4), options.integer("block_size", 128)));
    if (cardStyleOf(node) == CardStyle::Quantization) {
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

CardStyle cardStyleOf(const Node& node)
{
    using enum OpKind;
    if (!node.subgraphs.empty())
        return CardStyle::Control;
    const auto isWithin = [kind = node.facts.kind](OpKind first, OpKind last) { return kind >= first && kind <= last; };
    if (isWithin(Convolution, OtherWeighted))
        return CardStyle::Weighted;
    if (isWithin(Quantize, Cast))
        return CardStyle::Quantization;
    if (isWithin(MaxPool, Normalization) || node.facts.kind == Decision)
        return CardStyle::Pooling;
    if (isWithin(Clamp, Activation))
        return CardStyle::Activation;
    return isWithin(Add, Arithmetic) ? CardStyle::Arithmetic : CardStyle::Movement;
}

std::string nodeSummary(const Graph& graph, int node)
{
    // An attribute of the wrong kind is the engine's to report; the node is drawn all the same.
    return attempt([&] { return summaryOf(graph, graph.nodes[node]); }).value_or("");
}

std::string weightsText(const Graph& graph, int node, std::span<const int> tensors)
{
    const bool weighted = cardStyleOf(graph.nodes[node]) == CardStyle::Weighted;
    const Attributes& options = graph.nodes[node].attributes;
    // The shapes of packed bytes and their scales say nothing.
    if (graph.nodes[node].facts.packedWeights != noInput && options.has("K") && options.has("N"))
        return fmt::format("weights ⟨{}×{}⟩", attributeText(*options.find("K")), attributeText(*options.find("N")));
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
