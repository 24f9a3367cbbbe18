#include "engine/precision/roles.h"

#include "model/base/text.h"

#include <algorithm>
#include <map>
#include <set>

namespace layerscope {
namespace {

struct Family {
    std::string_view name;
    Role role;
    /// Lower case and without underscores.
    std::string_view members;
};

/// An operator that is listed under a family without a name is a family of its own.
constexpr Family families[] = {
    {"conv", Role::Weighted, "conv conv2d depthwiseconv2d conv3d convinteger"},
    {"convtranspose", Role::Weighted, "convtranspose transposeconv"},
    {"matmul", Role::Weighted, "matmul gemm fullyconnected batchmatmul matmulinteger"},
    {"convert", Role::Converts, "quantize dequantize quantizelinear dequantizelinear cast identity densify dropout"},
    {"reshape", Role::Moves, "reshape flatten squeeze unsqueeze expanddims"},
    {"pad", Role::Moves, "pad padv2 mirrorpad"},
    {"maxpool", Role::Moves, "maxpool maxpool2d globalmaxpool"},
    {"resize", Role::Moves, "resize upsample resizebilinear resizenearestneighbor"},
    {"slice", Role::Moves, "slice stridedslice split splitv unpack"},
    {"", Role::Moves,
     "transpose gather gathernd tile expand broadcastto depthtospace spacetodepth spacetobatchnd batchtospacend "
     "reversev2 reducemax reducemin readvariable"},
    {"concat", Role::Concatenates, "concat concatenation"},
    {"mean", Role::AveragePools, "averagepool averagepool2d globalaveragepool mean reducemean"},
    {"clamp", Role::Clamps, "relu relu6 relun1to1 relu0to1 clip"},
    {"sigmoid", Role::Squashes, "sigmoid logistic"},
    {"softmax", Role::Squashes, "softmax"},
    {"", Role::Decides,
     "argmax argmin topk topkv2 nonmaxsuppression nonmaxsuppressionv4 nonmaxsuppressionv5 tflitedetectionpostprocess"},
};

std::string plainName(const Node& node)
{
    std::string name = lowercase(node.op);
    std::erase(name, '_');
    return name;
}

const Family* findFamily(const Node& node)
{
    static const auto byMember = [] {
        std::map<std::string_view, const Family*> table;
        for (const Family& family : families) {
            for (const std::string_view member : split(family.members, ' '))
                table[member] = &family;
        }
        return table;
    }();
    const auto found = byMember.find(plainName(node));
    return found == byMember.end() ? nullptr : found->second;
}

} // namespace

Role roleOf(const Node& node)
{
    const Family* family = findFamily(node);
    return family ? family->role : Role::Other;
}

std::string familyOf(const Node& node)
{
    const Family* family = findFamily(node);
    return family && !family->name.empty() ? std::string(family->name) : plainName(node);
}

WeightSlots weightSlotsOf(const Node& node)
{
    if (node.op == "DEPTHWISE_CONV_2D" || node.op == "CONV_3D" || node.op == "MatMul")
        return {.channelAxis = -1};
    if (node.op == "TRANSPOSE_CONV")
        return {.data = 2, .bias = 3};
    if (node.op == "BATCH_MATMUL")
        return {.channelAxis = node.attributes.flag("adj_y") ? -2 : -1};
    if (node.op == "ConvTranspose" || (node.op == "Gemm" && !node.attributes.flag("transB")))
        return {.channelAxis = 1};
    return {};
}

int activationChannelAxis(Format format, std::size_t rank)
{
    return format == Format::Onnx && rank >= 4 ? 1 : std::max(static_cast<int>(rank) - 1, 0);
}

std::vector<bool> findFixedTensors(const Graph& graph)
{
    std::vector<bool> isFixed;
    for (const TensorInfo& tensor : graph.tensors)
        isFixed.push_back(tensor.constant && !tensor.isVariable);
    for (const int index : graph.order) {
        const Node& node = graph.nodes[index];
        if (node.inputs.empty() || !node.subgraphs.empty() || node.op == "READ_VARIABLE" ||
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
                familyOf(node) == "shape")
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

int sourceThrough(const Graph& graph, int tensor, std::initializer_list<std::string_view> operators)
{
    const int producer = graph.tensors[tensor].producer;
    if (producer == noIndex)
        return tensor;
    const Node& node = graph.nodes[producer];
    return std::ranges::count(operators, node.op) > 0 && node.input(0) != noIndex ? node.input(0) : tensor;
}

int codesBehind(const Graph& graph, int tensor)
{
    return sourceThrough(graph, tensor, {"DequantizeLinear", "DEQUANTIZE"});
}

} // namespace layerscope
