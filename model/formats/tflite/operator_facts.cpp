#include "model/formats/tflite/operator_facts.h"

#include "model/base/text.h"

#include <fmt/format.h>
#include <unordered_map>

namespace layerscope::tfl {
namespace {

using enum OpKind;

/// A name is followed by the newest version whose meaning is known, if that is not 1. These are LiteRT 2.4's.
constexpr std::pair<OpKind, std::string_view> operators[] = {
    {Convolution, "CONV_2D:8 CONV_3D DEPTHWISE_CONV_2D:7"},
    {TransposedConvolution, "TRANSPOSE_CONV:5 CONV_3D_TRANSPOSE Convolution2DTransposeBias"},
    {MatrixProduct, "FULLY_CONNECTED:17 BATCH_MATMUL:5"},
    {Recurrent, "LSTM:4 RNN:3 SVDF:4 UNIDIRECTIONAL_SEQUENCE_LSTM:4 UNIDIRECTIONAL_SEQUENCE_RNN:3 "
                "BIDIRECTIONAL_SEQUENCE_LSTM:3 BIDIRECTIONAL_SEQUENCE_RNN:3"},
    {OtherWeighted, "EMBEDDING_LOOKUP:6"},
    {Quantize, "QUANTIZE:6"},
    {Dequantize, "DEQUANTIZE:10"},
    {FakeQuantize, "FAKE_QUANT:2"},
    {Cast, "CAST:10 STABLEHLO_CONVERT"},
    {Identity, "DENSIFY"},
    {Reshape, "RESHAPE SQUEEZE:2 EXPAND_DIMS"},
    {Pad, "PAD:6 PADV2:6 MIRROR_PAD:3 STABLEHLO_PAD"},
    {Slice, "SLICE:8 STRIDED_SLICE:8 SPLIT:5 SPLIT_V:3 UNPACK:6"},
    {Resize, "RESIZE_BILINEAR:4 RESIZE_NEAREST_NEIGHBOR:4"},
    {Rearrange, "TRANSPOSE:9 GATHER:8 GATHER_ND:6 TILE:3 BROADCAST_TO:5 DEPTH_TO_SPACE:2 SPACE_TO_DEPTH:2 "
                "SPACE_TO_BATCH_ND:4 BATCH_TO_SPACE_ND:4 REVERSE_V2:4"},
    {Concatenate, "CONCATENATION:7"},
    {MaxPool, "MAX_POOL_2D:3"},
    {Extreme, "REDUCE_MAX:3 REDUCE_MIN:3"},
    {Average, "AVERAGE_POOL_2D:3 MEAN:3"},
    {Reduction, "L2_POOL_2D SUM:2 REDUCE_PROD:2 REDUCE_ALL REDUCE_ANY"},
    {Normalization, "L2_NORMALIZATION:2 LOCAL_RESPONSE_NORMALIZATION"},
    {Clamp, "RELU:3 RELU6:3 RELU_N1_TO_1 RELU_0_TO_1"},
    {Sigmoid, "LOGISTIC:3 STABLEHLO_LOGISTIC"},
    {Softmax, "SOFTMAX:4"},
    {Activation, "PRELU LEAKY_RELU:2 ELU GELU:3 HARD_SWISH TANH:3 STABLEHLO_TANH LOG_SOFTMAX:2"},
    {Add, "ADD:6 STABLEHLO_ADD"},
    {Subtract, "SUB:5 STABLEHLO_SUBTRACT"},
    {Divide, "DIV:2 STABLEHLO_DIVIDE"},
    {Multiply, "MUL:8 STABLEHLO_MULTIPLY"},
    {Arithmetic,
     "ADD_N POW SQRT:2 RSQRT:3 SQUARE SQUARED_DIFFERENCE:2 EXP:2 LOG:2 ABS:5 NEG SIN:2 COS:2 FLOOR "
     "CEIL ROUND FLOOR_DIV:3 FLOOR_MOD:2 MAXIMUM:4 MINIMUM:4 SIGN:2 EQUAL:5 NOT_EQUAL:4 LESS:3 LESS_EQUAL:2 "
     "GREATER:3 GREATER_EQUAL:3 LOGICAL_AND LOGICAL_OR LOGICAL_NOT CUMSUM"},
    {Decision,
     "ARG_MAX:3 ARG_MIN:3 TOPK_V2:3 NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 TFLite_Detection_PostProcess"},
    {ReadShape, "SHAPE RANK"},
    {Constant, "TFLM_DECODE"},
    {Call, "STABLEHLO_COMPOSITE"},
    {CallOnce, "CALL_ONCE"},
    {If, "IF"},
    {While, "WHILE STABLEHLO_WHILE"},
    {VariableHandle, "VAR_HANDLE"},
    {ReadVariable, "READ_VARIABLE"},
    {AssignVariable, "ASSIGN_VARIABLE"},
    {Other, "SELECT:4 SPARSE_TO_DENSE:3 PACK:5 FILL:5 RANGE:2 WHERE:2 SELECT_V2:2 DYNAMIC_UPDATE_SLICE:6"},
};

struct Entry {
    OpKind kind = Other;
    int newestVersion = 1;
};

Entry entryOf(const Node& node)
{
    static const auto byName = [] {
        std::unordered_map<std::string_view, Entry> all;
        for (const auto& [kind, names] : operators) {
            for (const std::string_view written : split(names, ' ')) {
                const std::vector<std::string_view> parts = split(written, ':');
                all[parts.front()] = {kind, static_cast<int>(parseInteger(parts.back()).value_or(1))};
            }
        }
        return all;
    }();
    const auto found = byName.find(node.op);
    return found == byName.end() ? Entry() : found->second;
}

void describeWindow(const Node& node, Shape kernel, WindowFacts& window)
{
    const std::string_view letters = node.op.starts_with("CONV_3D") ? "dhw" : "hw";
    window.kernel = std::move(kernel);
    window.padsToSameSize = node.attributes.text("padding") == "SAME";
    for (const char letter : letters) {
        window.strides.push_back(node.attributes.integer(fmt::format("stride_{}", letter), 1));
        window.dilations.push_back(node.attributes.integer(fmt::format("dilation_{}_factor", letter), 1));
    }
}

void describeProduct(const Graph& graph, const Node& node, OpFacts& facts)
{
    const bool startsWithShape = node.op == "TRANSPOSE_CONV" || node.op == "CONV_3D_TRANSPOSE";
    facts.data = startsWithShape ? 2 : 0;
    facts.weights = 1;
    facts.bias = node.op == "BATCH_MATMUL" ? noInput : startsWithShape ? 3 : 2;
    if (node.op == "DEPTHWISE_CONV_2D" || node.op == "CONV_3D" || node.op == "BATCH_MATMUL")
        facts.channelAxis = node.attributes.flag("adj_y") ? -2 : -1;
    else if (node.op == "CONV_3D_TRANSPOSE")
        facts.channelAxis = -2;

    const Shape filter = node.input(1) == noIndex ? Shape() : graph.tensors[node.input(1)].shape.value_or(Shape());
    if (facts.kind != MatrixProduct && filter.size() >= 4) {
        describeWindow(node, filter.size() == 4 ? Shape{filter[1], filter[2]} : Shape{filter[0], filter[1], filter[2]},
                       facts.window);
    }
}

/// An activation that is fused has the name of its operator.
void describeLimits(std::string_view name, ActivationFacts& activation)
{
    if (!name.starts_with("RELU"))
        return;
    activation.lowest = name == "RELU_N1_TO_1" ? -1 : 0;
    if (name != "RELU")
        activation.highest = name == "RELU6" ? 6 : 1;
}

} // namespace

void describeOperator(const Graph& graph, const Node& node, OpFacts& facts)
{
    const Attributes& options = node.attributes;
    facts.kind = entryOf(node).kind;
    facts.hasFixedRange = facts.kind == Sigmoid || facts.kind == Softmax || node.op.ends_with("TANH") ||
                          node.op == "LOG_SOFTMAX" || node.op == "L2_NORMALIZATION";
    if (facts.kind == Convolution || facts.kind == TransposedConvolution || facts.kind == MatrixProduct)
        describeProduct(graph, node, facts);
    else if (node.op.ends_with("POOL_2D"))
        describeWindow(node, {options.integer("filter_height"), options.integer("filter_width")}, facts.window);
    else if (facts.kind == VariableHandle)
        facts.variable = options.text("container") + '/' + options.text("shared_name");

    if (const std::string fused = options.text("fused_activation_function", "NONE"); fused != "NONE")
        facts.activation.fusedName = fused;
    describeLimits(facts.kind == Clamp ? node.op : facts.activation.fusedName, facts.activation);
}

int newestVersionOf(const Node& node)
{
    return entryOf(node).newestVersion;
}

} // namespace layerscope::tfl
