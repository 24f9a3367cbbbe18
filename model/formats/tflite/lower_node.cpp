#include "model/formats/tflite/lower_node.h"

#include "model/base/error.h"
#include "model/formats/tflite/integer_rules.h"
#include "model/tensor/convert.h"
#include "model/writing/codes.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace layerscope::tfl {
namespace {

using enum ElementType;

bool isSymmetric(const Quantization& steps)
{
    return std::ranges::all_of(steps.zeroPoints, std::logical_not());
}

/// As TFLite's integer kernels take their activations.
bool holdsCodes(const TensorInfo& tensor)
{
    return tensor.quantization && tensor.quantization->isPerTensor() &&
           (tensor.type == Int8 || tensor.type == UInt8 || (tensor.type == Int16 && isSymmetric(*tensor.quantization)));
}

/// A form of that type which holds each of the tensor's values exactly.
Form widened(const TensorInfo& codes, ElementType type)
{
    if (bitsOf(type) == bitsOf(codes.type))
        return {type, {}, stepsMovedTo(type, formOf(codes))};
    // A code lies up to 255 steps from its zero point.
    return {type, {}, perTensorQuantization(codes.quantization->scale() / 128, 0)};
}

Form formCovering(const std::vector<float>& values, ElementType type)
{
    const double lowest = std::min(std::ranges::min(values), 0.0F);
    const double highest = std::max(std::ranges::max(values), 0.0F);
    const double step = type == Int16 ? std::max(-lowest, highest) / 32767 : (highest - lowest) / 255;
    const float scale = step >= std::numeric_limits<float>::min() ? static_cast<float>(step) : 1;
    const std::int64_t zeroPoint = type == Int16 ? 0 : codeRangeOf(type).lowest - std::llround(lowest / scale);
    return {type, {}, perTensorQuantization(scale, zeroPoint)};
}

/// Signed kernels take no zero point for their weights, so a channel that reaches too far from it is rounded anew.
Tensor symmetricWeights(const Tensor& codes, std::optional<int> channelAxis)
{
    Tensor moved = codes.type() == UInt8 ? codesMovedTo(Int8, codes) : codes;
    if (isSymmetric(*moved.quantization()))
        return moved;
    const Tensor real = realValues(codes);
    Quantization steps{std::vector<float>(channelAxis ? real.shape()[*channelAxis] : 1, codes.quantization()->scale()),
                       {},
                       channelAxis.value_or(0)};
    steps.spreadZeroPoint();
    const ScaleIndexer channelOf(steps, real.shape());
    std::int64_t element = 0;
    for (const float value : real.values<float>()) {
        float& scale = steps.scales[channelOf(element++)];
        scale = std::max(scale, std::abs(value) / 127);
    }
    return quantize(real, Int8, std::make_shared<const Quantization>(std::move(steps)), Ties::AwayFromZero);
}

/// Finds the integer kernel for one emulated node, in the widest type among its tensors.
class KernelFinder {
public:
    KernelFinder(Graph& graph, int graphIndex, const Disguise& disguise, const Node& node)
        : m_graph(graph), m_graphIndex(graphIndex), m_disguise(disguise), m_forms{node}, m_node(m_forms.node),
          m_hasWeights(node.facts.bias != noInput)
    {
    }

    std::optional<NodeForms> find()
    {
        if (!chooseType() || m_node.input(m_node.facts.data) == noIndex)
            return {};
        const std::optional<IntegerKernel> kernel = integerRules.kernelOf(m_graph, m_node, m_type);
        if (!kernel || !chooseForms(*kernel) || (m_hasWeights && !giveWeights()))
            return {};
        // With this option the kernel would ask more of scales that are powers of two.
        if (m_type == Int16 && m_node.attributes.has("pot_scale_int16"))
            m_node.attributes.set("pot_scale_int16", std::int64_t{0});
        return m_forms;
    }

private:
    const TensorInfo& input(std::size_t position) const { return m_graph.tensors[m_node.inputs[position]]; }
    Tensor valueOf(int constant) const { return writtenValue(m_graph, {m_graphIndex, constant}, m_disguise); }

    bool chooseType()
    {
        std::vector<const TensorInfo*> computed;
        for (std::size_t position = 0; position < m_node.inputs.size(); ++position) {
            const bool isWeight = m_hasWeights && (position == m_node.facts.weights || position == m_node.facts.bias);
            if (m_node.inputs[position] == noIndex || isWeight || !isReal(input(position)))
                continue;
            m_forms.inputs[position] = {};
            if (!input(position).constant)
                computed.push_back(&input(position));
        }
        for (std::size_t position = 0; position < m_node.outputs.size(); ++position) {
            if (m_node.outputs[position] != noIndex && isReal(m_graph.tensors[m_node.outputs[position]])) {
                m_forms.outputs[position] = {};
                computed.push_back(&m_graph.tensors[m_node.outputs[position]]);
            }
        }
        const auto count = [&](ElementType type) { return std::ranges::count(computed, type, &TensorInfo::type); };
        m_type = count(Int16) > 0 ? Int16 : count(Int8) > 0 ? Int8 : UInt8;
        if (const int weights = m_node.input(m_node.facts.weights);
            m_type == UInt8 && m_hasWeights && weights != noIndex)
            m_type = holdsCodes(m_graph.tensors[weights]) ? UInt8 : Int8;
        return !m_forms.inputs.empty() && !computed.empty() &&
               std::ranges::all_of(computed, [](const TensorInfo* tensor) { return holdsCodes(*tensor); });
    }

    bool chooseForms(const IntegerKernel& kernel)
    {
        for (auto& [position, form] : m_forms.outputs) {
            form = kernel.fixedOutput ? Form{m_type, {}, kernel.fixedOutput}
                                      : widened(m_graph.tensors[m_node.outputs[position]], m_type);
        }
        for (auto& [position, form] : m_forms.inputs) {
            if (holdsCodes(input(position)) && bitsOf(input(position).type) <= bitsOf(m_type)) {
                form = widened(input(position), m_type);
                continue;
            }
            const std::vector<float> values = toVector<float>(realValues(valueOf(m_node.inputs[position])));
            if (values.empty() || !std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
                return false;
            form = formCovering(values, m_type);
        }
        if (!kernel.sharesScale || m_forms.outputs.empty())
            return true;
        // A single operand is read as it is, so that no average is taken of values that have been clipped.
        const Form shared = (m_forms.inputs.size() == 1 ? m_forms.inputs : m_forms.outputs).begin()->second;
        for (auto* forms : {&m_forms.inputs, &m_forms.outputs}) {
            for (auto& [position, form] : *forms)
                form = shared;
        }
        return true;
    }

    bool giveWeights()
    {
        const OpFacts& slots = m_node.facts;
        const int weights = m_node.input(slots.weights);
        const int bias = m_node.input(slots.bias);
        if (weights == noIndex || (bias != noIndex && !m_graph.tensors[bias].constant) ||
            !m_forms.inputs.contains(slots.data))
            return false;
        const TensorInfo& info = m_graph.tensors[weights];
        if (!info.constant || !info.quantization || info.quantization->blockSize > 0 || bitsOf(info.type) > 8 ||
            (m_type == UInt8 && bitsOf(info.type) < 8))
            return false;

        const ProductRules rules = integerRules.productOf(m_graph, m_node, m_type);
        const Tensor stored = valueOf(weights);
        const auto axis = static_cast<int>(unsignedAxis(stored.rank(), slots.channelAxis));
        ProductCodes codes{m_type == UInt8
                               ? codesMovedTo(UInt8, stored)
                               : symmetricWeights(stored, rules.mayBePerChannel ? std::optional(axis) : std::nullopt)};
        // LiteRT misreads narrower weights in some of its 16-bit kernels.
        if (m_type == Int16)
            codes.weights = convert(codes.weights, Int8).withQuantization(codes.weights.quantization());
        if (bias != noIndex) {
            const float inputScale = m_forms.inputs[slots.data].quantization->scale();
            codes = withBiasCodes(codes.weights, realValues(valueOf(bias)), inputScale, rules.biasType);
            m_node.inputs[slots.bias] = addTensor(m_graph, bias, "codes", codes.bias);
        }
        if (codes.weights.spec() != stored.spec())
            m_node.inputs[slots.weights] = addTensor(m_graph, weights, "codes", codes.weights);
        // Unset, it lets the bias say how wide the sums are.
        if (m_node.attributes.has("quantized_bias_type"))
            m_node.attributes.set("quantized_bias_type", "FLOAT32");
        return true;
    }

    Graph& m_graph;
    int m_graphIndex;
    const Disguise& m_disguise;
    NodeForms m_forms;
    Node& m_node;
    bool m_hasWeights;
    ElementType m_type = Unknown;
};

/// The form that the file's own QUANTIZE makes the tensor from, if it has one.
std::optional<Form> sourceInFile(const Graph& original, int tensor)
{
    const auto maker = std::ranges::find(original.nodes, tensor, [](const Node& node) { return node.output(); });
    if (maker == original.nodes.end() || maker->op != "QUANTIZE" || maker->input(0) == noIndex)
        return {};
    return formOf(original.tensors[maker->input(0)]);
}

/// The form to go through where no runtime, or not TFLite Micro, converts directly.
std::optional<Form> detourBetween(const Form& source, const Form& target, const std::optional<Form>& inFile)
{
    if (source.type != Float32 && target.type != Float32 && !(source.quantization && target.quantization))
        return Form{Float32};
    if (source.type == UInt8 && target.type == Int16)
        return Form{Int8, {}, stepsMovedTo(Int8, source)};
    if (target.type == UInt8 && (source.type == Int16 || (source.type == Float32 && inFile && inFile->type == Int8)))
        return Form{Int8, {}, stepsMovedTo(Int8, target)};
    return target.type == Int32 && source.type == Float32 && inFile && inFile->quantization ? inFile : std::nullopt;
}

std::vector<Node> conversion(Graph& graph, const Graph& original, int from, int to)
{
    for (const int tensor : {from, to}) {
        const TensorInfo& info = graph.tensors[tensor];
        const bool isAsInFile =
            tensor < std::ssize(original.tensors) && formOf(original.tensors[tensor]) == formOf(info);
        require(info.type != Int16 || isSymmetric(*info.quantization) || isAsInFile,
                "TFLite has no int16 codes with a zero point");
    }
    const auto direct = [&](int source, int target) {
        const bool readsCodes = graph.tensors[source].quantization != nullptr;
        return Node{.op = graph.tensors[target].quantization ? "QUANTIZE"
                          : readsCodes                       ? "DEQUANTIZE"
                                                             : "CAST",
                    .inputs = {source},
                    .outputs = {target}};
    };
    const std::optional<Form> detour =
        detourBetween(formOf(graph.tensors[from]), formOf(graph.tensors[to]), sourceInFile(original, to));
    if (!detour)
        return {direct(from, to)};
    const int middle = addTensor(graph, to, *detour);
    return {direct(from, middle), direct(middle, to)};
}

std::string activationFor(const Emulation& limits)
{
    require(limits.lowest == 0 && (limits.highest == 6 || std::isinf(limits.highest)),
            "TFLite has no activation from {} to {}", limits.lowest, limits.highest);
    return limits.highest == 6 ? "RELU6" : "RELU";
}

bool fuseLimits(Node& node, const Emulation& limits)
{
    const OpKind kind = node.facts.kind;
    const std::string fused = node.attributes.text("fused_activation_function");
    const bool fuses = node.facts.isProduct() || (kind >= OpKind::Add && kind <= OpKind::Divide);
    if (!fuses || (fused != "NONE" && fused != "RELU"))
        return false;
    node.attributes.set("fused_activation_function", activationFor(limits));
    return true;
}

} // namespace

std::vector<WrittenNode> lowerNodes(layerscope::Model& model, const Writing& writing, const Cut& cut)
{
    Graph& graph = model.graphs[cut.graph];
    const auto convert = [&](int from, int to) {
        return conversion(graph, writing.original.graphs[cut.graph], from, to);
    };
    const auto limit = [](int from, int to, const Emulation& limits) {
        return Node{.op = activationFor(limits), .inputs = {from}, .outputs = {to}};
    };
    const auto kernel = [&](const Node& node) { return KernelFinder(graph, cut.graph, writing.disguise, node).find(); };
    // TFLite Micro's DEQUANTIZE knows only one scale, and no runtime's takes a bias or blocks.
    return lowered(model, writing, cut, {convert, limit, fuseLimits, kernel, /*foldsConstants=*/true});
}

} // namespace layerscope::tfl
