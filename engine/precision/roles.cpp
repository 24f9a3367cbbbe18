#include "engine/precision/roles.h"

#include "model/base/text.h"
#include "model/graph/model_format.h"

#include <algorithm>
#include <set>

namespace layerscope {

Role roleOf(const Node& node)
{
    using enum OpKind;
    switch (node.facts.kind) {
    case Convolution:
    case TransposedConvolution:
    case MatrixProduct: return Role::Weighted;
    case Quantize:
    case Dequantize:
    case QuantizeStep:
    case DequantizeStep:
    case Cast:
    case Identity: return Role::Converts;
    case Reshape:
    case Pad:
    case Slice:
    case Resize:
    case Rearrange:
    case MaxPool:
    case Extreme:
    case ReadVariable: return Role::Moves;
    case Concatenate: return Role::Concatenates;
    case Average: return Role::AveragePools;
    case Clamp: return Role::Clamps;
    case Sigmoid:
    case Softmax: return Role::Squashes;
    case Decision: return Role::Decides;
    default: return Role::Other;
    }
}

std::string familyOf(const Node& node)
{
    using enum OpKind;
    const OpKind kind = node.facts.kind;
    constexpr OpKind mixedKinds[] = {Other,     Recurrent,     OtherWeighted, Rearrange,  Extreme,
                                     Reduction, Normalization, Activation,    Arithmetic, Decision};
    if (std::ranges::count(mixedKinds, kind) == 0)
        return std::to_string(static_cast<int>(roleOf(node) == Role::Converts ? Identity : kind));
    // Formats mostly spell these alike, but for case and underscores.
    std::string name = lowercase(node.op);
    std::erase(name, '_');
    return name;
}

int activationChannelAxis(const ModelFormat* format, const TensorInfo& tensor, std::size_t rank)
{
    const bool channelsFirst = format->axisOrder == AxisOrder::Nchw && !isNamedChannelsLast(tensor);
    return channelsFirst && rank >= 4 ? 1 : std::max(static_cast<int>(rank) - 1, 0);
}

std::vector<bool> findFixedTensors(const Graph& graph)
{
    std::vector<bool> isFixed;
    for (const TensorInfo& tensor : graph.tensors)
        isFixed.push_back(tensor.constant && !tensor.isVariable);
    for (const int index : graph.order) {
        const Node& node = graph.nodes[index];
        if (node.inputs.empty() || !node.subgraphs.empty() || node.facts.kind == OpKind::ReadVariable ||
            !std::ranges::all_of(node.inputs, [&](int input) { return input == noIndex || isFixed[input]; }))
            continue;
        for (const int output : node.outputs) {
            if (output != noIndex)
                isFixed[output] = true;
        }
    }
    return isFixed;
}

std::vector<int> readersOf(const Graph& graph, int tensor, Past past)
{
    std::vector<int> readers;
    std::set<int> seen;
    for (std::vector<int> pending{tensor}; !pending.empty();) {
        const TensorInfo& read = graph.tensors[pending.back()];
        pending.pop_back();
        for (const int consumer : read.consumers) {
            const Node& node = graph.nodes[consumer];
            if (!seen.insert(consumer).second || node.outputs.empty() || node.outputs.front() == noIndex ||
                node.facts.kind == OpKind::ReadShape)
                continue;
            const Role role = roleOf(node);
            if (role != Role::Converts)
                readers.push_back(consumer);
            if (role == Role::Converts || (past == Past::SharedScales && passesScaleOn(role)))
                std::ranges::remove_copy(node.outputs, std::back_inserter(pending), noIndex);
        }
    }
    return readers;
}

bool sumsInPairs(const Graph& graph, const Node& product, const Shape& weights)
{
    const OpFacts& facts = product.facts;
    const int data = product.input(facts.data);
    if (data == noIndex || weights.empty())
        return false;
    if (facts.kind == OpKind::TransposedConvolution)
        return sourceThrough(graph, data, {OpKind::DequantizeStep}) == data;
    const std::int64_t outputs = weights[unsignedAxis(weights.size(), facts.channelAxis)];
    if (facts.kind != OpKind::Convolution || elementCount(weights) != outputs * elementCount(facts.window.kernel))
        return true;
    // Each output reads one channel, but several may read the same.
    const Shape input = graph.tensors[data].shape.value_or(Shape());
    return outputs != (facts.window.channelsFirst || input.empty() ? facts.window.groups : input.back());
}

int sourceThrough(const Graph& graph, int tensor, std::initializer_list<OpKind> kinds)
{
    const int producer = graph.tensors[tensor].producer;
    if (producer == noIndex)
        return tensor;
    const Node& node = graph.nodes[producer];
    return std::ranges::count(kinds, node.facts.kind) > 0 && node.input(0) != noIndex ? node.input(0) : tensor;
}

int codesBehind(const Graph& graph, int tensor)
{
    return sourceThrough(graph, tensor, {OpKind::DequantizeStep, OpKind::Dequantize});
}

} // namespace layerscope
