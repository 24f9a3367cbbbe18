#include "model/formats/onnx/operator_facts.h"

#include "model/base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

namespace layerscope::onnx {
namespace {

using enum OpKind;

/// Any operator may mean something else in an opset after this one. Other domains have only had a first.
constexpr int newestOpset = 29;

struct Entry {
    OpKind kind = Other;
    std::string_view names;
    /// Those whose meaning is known, in any opset. With "=", only that value's is.
    std::string_view attributes;
};

struct MovedToInputs {
    std::string_view names;
    std::string_view attributes;
    /// The first in which they are inputs.
    int opset = 0;
};

constexpr MovedToInputs movedToInputs[] = {
    {"Reshape", "shape", 5},
    {"Upsample", "scales", 9},
    {"Slice TopK", "axes ends starts k", 10},
    {"Clip Pad", "max min pads value", 11},
    {"Dropout", "ratio", 12},
    {"Squeeze Unsqueeze ReduceSum Split", "axes split", 13},
    {"ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceSumSquare", "axes",
     18},
    {"DFT", "axis", 20},
};

bool hasMovedToInputs(const Node& node, std::string_view attribute)
{
    return node.domain.empty() && std::ranges::any_of(movedToInputs, [&](const MovedToInputs& moved) {
               return node.version >= moved.opset && std::ranges::count(split(moved.names, ' '), node.op) > 0 &&
                      std::ranges::count(split(moved.attributes, ' '), attribute) > 0;
           });
}

/// An operator that is not listed is of the kind `Other`, and takes no attributes.
constexpr Entry operators[] = {
    {Convolution, "Conv ConvInteger QLinearConv", "auto_pad dilations group kernel_shape pads strides"},
    {Convolution, "com.microsoft.FusedConv",
     "activation activation_params auto_pad dilations group kernel_shape pads strides"},
    {TransposedConvolution, "ConvTranspose",
     "auto_pad dilations group kernel_shape output_padding output_shape pads strides"},
    {MatrixProduct, "Gemm", "alpha beta broadcast transA transB"},
    {MatrixProduct, "MatMul MatMulInteger QLinearMatMul com.microsoft.MatMulIntegerToFloat "
                    "com.microsoft.DynamicQuantizeMatMul"},
    {MatrixProduct, "com.microsoft.QGemm", "alpha transA transB"},
    {MatrixProduct, "com.microsoft.FusedGemm", "activation activation_alpha activation_beta alpha beta transA transB"},
    {MatrixProduct, "com.microsoft.FusedMatMul", "alpha transA transB transBatchA=0 transBatchB=0"},
    {MatrixProduct, "com.microsoft.MatMulNBits", "K N accuracy_level bits block_size weight_prepacked=0"},
    {MatrixProduct, "com.microsoft.MatMulBnb4", "K N block_size quant_type training_mode transB=1"},
    {Recurrent, "RNN",
     "activation_alpha activation_beta activations clip direction hidden_size layout output_sequence"},
    {Recurrent, "GRU",
     "activation_alpha activation_beta activations clip direction hidden_size layout linear_before_reset "
     "output_sequence"},
    {Recurrent, "LSTM",
     "activation_alpha activation_beta activations clip direction hidden_size input_forget layout "
     "output_sequence"},
    {Recurrent, "com.microsoft.DynamicQuantizeLSTM",
     "activation_alpha activation_beta activations clip direction hidden_size input_forget"},
    {OtherWeighted, "DeformConv", "dilations group kernel_shape offset_group pads strides"},
    {OtherWeighted, "Einsum", "equation"},
    {OtherWeighted, "Attention",
     "is_causal kv_num_heads left_window_size=-1 q_num_heads qk_matmul_output_mode right_window_size=-1 scale "
     "softcap softmax_precision"},
    {OtherWeighted, "LinearAttention", "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads=0"},
    {OtherWeighted, "CausalConvWithState", "activation dilation"},
    {OtherWeighted, "ai.onnx.preview.FlexAttention", "prob_mod scale score_mod softmax_precision"},
    {OtherWeighted, "com.microsoft.Attention",
     "do_rotary=0 mask_filter_value num_heads past_present_share_buffer=0 qkv_hidden_sizes "
     "rotary_embedding_dim scale unidirectional"},
    {OtherWeighted, "com.microsoft.QAttention",
     "do_rotary=0 mask_filter_value num_heads past_present_share_buffer=0 scale unidirectional"},
    {OtherWeighted, "com.microsoft.MultiHeadAttention", "mask_filter_value num_heads scale unidirectional"},
    {OtherWeighted, "com.microsoft.GroupQueryAttention",
     "causal=1 do_rotary k_quant_type=NONE kv_cache_bit_width=0 kv_num_heads local_window_size num_heads "
     "qk_output=0 rotary_interleaved scale sliding_window_cache=0 smooth_softmax softcap v_quant_type=NONE"},
    {OtherWeighted, "com.microsoft.EmbedLayerNormalization com.microsoft.QEmbedLayerNormalization",
     "epsilon mask_index_type"},
    {OtherWeighted, "com.microsoft.GatherBlockQuantized", "bits block_size gather_axis quantize_axis"},
    {QuantizeStep, "QuantizeLinear", "axis block_size output_dtype precision=0 precision=1 saturate"},
    {QuantizeStep, "com.microsoft.QuantizeLinear", "axis"},
    {DequantizeStep, "DequantizeLinear", "axis block_size output_dtype"},
    {DequantizeStep, "com.microsoft.DequantizeLinear", "axis"},
    {DynamicQuantize, "DynamicQuantizeLinear"},
    {Cast, "Cast", "round_mode saturate to"},
    {Cast, "CastLike", "round_mode saturate"},
    {Identity, "Identity"},
    {Identity, "Dropout", "is_test=1 ratio seed"},
    {Reshape, "Reshape", "allowzero shape"},
    {Reshape, "Flatten", "axis"},
    {Reshape, "Squeeze Unsqueeze", "axes"},
    {Pad, "Pad", "mode pads value"},
    {Slice, "Slice", "axes ends starts"},
    {Slice, "Split", "axis num_outputs split"},
    {Resize, "Resize",
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
     "keep_aspect_ratio_policy mode nearest_mode"},
    {Resize, "Upsample", "mode scales"},
    {Rearrange, "Transpose", "perm"},
    {Rearrange, "Gather", "axis"},
    {Rearrange, "GatherND", "batch_dims"},
    {Rearrange, "Tile Expand"},
    {Rearrange, "DepthToSpace SpaceToDepth", "blocksize mode"},
    {Concatenate, "Concat com.microsoft.QLinearConcat", "axis"},
    {MaxPool, "MaxPool", "auto_pad ceil_mode dilations kernel_shape pads storage_order strides"},
    {MaxPool, "GlobalMaxPool"},
    {Extreme, "ReduceMax ReduceMin", "axes keepdims noop_with_empty_axes"},
    {Average, "AveragePool", "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides"},
    {Average, "GlobalAveragePool"},
    {Average, "ReduceMean", "axes keepdims noop_with_empty_axes"},
    {Average, "com.microsoft.QLinearAveragePool",
     "auto_pad ceil_mode channels_last count_include_pad dilations kernel_shape pads strides"},
    {Average, "com.microsoft.QLinearGlobalAveragePool", "channels_last"},
    {Reduction, "LpPool", "auto_pad ceil_mode dilations kernel_shape p pads strides"},
    {Reduction, "GlobalLpPool", "p"},
    {Reduction, "ReduceSum ReduceProd ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceSumSquare",
     "axes keepdims noop_with_empty_axes"},
    {BatchNormalization, "BatchNormalization", "epsilon is_test=1 momentum spatial training_mode"},
    {Normalization, "LayerNormalization RMSNormalization SimplifiedLayerNormalization", "axis epsilon stash_type"},
    {Normalization,
     "InstanceNormalization com.microsoft.SkipLayerNormalization "
     "com.microsoft.SkipSimplifiedLayerNormalization",
     "epsilon"},
    {Normalization, "GroupNormalization", "epsilon num_groups stash_type"},
    {Normalization, "LRN", "alpha beta bias size"},
    {Normalization, "LpNormalization", "axis p"},
    {Normalization, "MeanVarianceNormalization", "axes epsilon"},
    {Normalization, "ImageScaler", "bias scale"},
    {Clamp, "Relu"},
    {Clamp, "Clip", "max min"},
    {Sigmoid, "Sigmoid com.microsoft.QLinearSigmoid"},
    {Softmax, "Softmax", "axis"},
    {Softmax, "com.microsoft.QLinearSoftmax", "axis opset"},
    {Activation, "PRelu Mish HardSwish Tanh Softplus Softsign Erf com.microsoft.Gelu com.microsoft.BiasGelu "
                 "com.microsoft.FastGelu"},
    {Activation,
     "LeakyRelu com.microsoft.QLinearLeakyRelu Elu Celu SwiGLU Swish ThresholdedRelu com.microsoft.QuickGelu", "alpha"},
    {Activation, "Selu", "alpha gamma"},
    {Activation, "Gelu GeGLU", "approximate"},
    {Activation, "HardSigmoid", "alpha beta"},
    {Activation, "LogSoftmax", "axis"},
    {Add, "Add", "broadcast"},
    {Add, "com.microsoft.QLinearAdd"},
    {Subtract, "Sub", "broadcast"},
    {Divide, "Div", "broadcast"},
    {Multiply, "Mul", "broadcast"},
    {Multiply, "com.microsoft.QLinearMul"},
    {Arithmetic, "Pow Equal Less Greater And Or Xor", "broadcast"},
    {Arithmetic,
     "Sqrt Exp Expm1 Log Log1p Abs Neg Sin Cos Floor Ceil Round Reciprocal Max Min Sum Mean Sign LessOrEqual "
     "GreaterOrEqual Not"},
    {Arithmetic, "Mod", "fmod"},
    {Arithmetic, "CumSum CumProd", "exclusive reverse"},
    {Decision, "ArgMax ArgMin", "axis keepdims select_last_index"},
    {Decision, "TopK", "axis k largest sorted"},
    {Decision, "NonMaxSuppression", "center_point_box"},
    {ReadShape, "Shape", "end start"},
    {ReadShape, "Size"},
    {Constant, "Constant",
     "sparse_value value value_float value_floats value_int value_ints value_string value_strings"},
    {If, "If", "else_branch then_branch"},
    {Loop, "Loop", "body"},
    {Scan, "Scan",
     "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions"},
    {Other, "AffineGrid", "align_corners"},
    {Other, "BitCast", "to"},
    {Other, "BitShift", "direction"},
    {Other, "BlackmanWindow HannWindow", "output_datatype periodic"},
    {Other, "CenterCropPad", "axes"},
    {Other, "Col2Im", "dilations pads strides"},
    {Other, "Compress GatherElements Hardmax OneHot Scatter", "axis"},
    {Other, "ConstantOfShape", "value"},
    {Other, "DFT", "axis inverse onesided"},
    {Other, "EyeLike", "dtype k"},
    {Other, "GridSample", "align_corners mode padding_mode"},
    {Other, "HammingWindow", "alpha beta output_datatype periodic"},
    {Other, "IsInf", "detect_negative detect_positive"},
    {Other, "MaxUnpool", "kernel_shape pads strides"},
    {Other, "MelWeightMatrix", "output_datatype"},
    {Other, "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", "ignore_index reduction"},
    {Other, "Range", "stash_type"},
    {Other, "ReverseSequence", "batch_axis time_axis"},
    {Other, "RoiAlign", "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale"},
    {Other, "RotaryEmbedding", "interleaved num_heads rotary_embedding_dim"},
    {Other, "STFT", "onesided"},
    {Other, "ScatterElements", "axis reduction"},
    {Other, "ScatterND", "reduction"},
    {Other, "Shrink", "bias lambd"},
    {Other, "TensorScatter", "axis mode"},
    {Other, "TfIdfVectorizer",
     "max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes pool_int64s weights"},
    {Other, "Trilu", "upper"},
    {Other, "Unique", "axis sorted"},
    {Other, "com.microsoft.RotaryEmbedding", "interleaved is_packed_batching=0 num_heads rotary_embedding_dim scale"},
};

Entry entryOf(const Node& node)
{
    static const auto byName = [] {
        std::unordered_map<std::string_view, Entry> all;
        for (const Entry& entry : operators) {
            for (const std::string_view name : split(entry.names, ' '))
                all[name] = entry;
        }
        return all;
    }();
    const auto found = byName.find(node.qualifiedOp());
    return found == byName.end() ? Entry() : found->second;
}

OpScales scalesOf(const Node& node)
{
    if (node.op.starts_with("QLinear") || node.op == "QGemm")
        return OpScales::AmongInputs;
    if (node.op == "ConvInteger" || node.op == "MatMulInteger")
        return OpScales::Later;
    constexpr std::string_view withCodedWeights[] = {
        "DynamicQuantizeLSTM",  "DynamicQuantizeMatMul", "GatherBlockQuantized", "MatMulBnb4",
        "MatMulIntegerToFloat", "MatMulNBits",           "QAttention",           "QEmbedLayerNormalization"};
    const bool hasCodedWeights = std::ranges::count(withCodedWeights, node.op) > 0;
    return hasCodedWeights ? OpScales::OfWeights : OpScales::OfTensors;
}

std::size_t biasPositionOf(const Node& node)
{
    constexpr std::pair<std::string_view, std::size_t> positions[] = {
        {"Conv", 2},        {"FusedConv", 2}, {"ConvTranspose", 2},
        {"Gemm", 2},        {"FusedGemm", 2}, {"DynamicQuantizeMatMul", 4},
        {"MatMulNBits", 5}, {"QGemm", 6},     {"MatMulIntegerToFloat", 6},
        {"QLinearConv", 8}};
    const auto* found = std::ranges::find_if(positions, [&](const auto& entry) { return entry.first == node.op; });
    return found == std::end(positions) ? noInput : found->second;
}

void describeWindow(const Node& node, Shape kernel, WindowFacts& window)
{
    const Attributes& options = node.attributes;
    window = {.kernel = options.integers("kernel_shape", std::move(kernel)),
              .strides = options.integers("strides"),
              .dilations = options.integers("dilations"),
              .pads = options.integers("pads"),
              .padsToSameSize = options.text("auto_pad").starts_with("SAME"),
              .groups = options.integer("group", 1),
              .channelsFirst = !options.flag("channels_last")};
}

void describeProduct(const Graph& graph, const Node& node, OpFacts& facts)
{
    facts.weights = facts.scales == OpScales::AmongInputs ? 3 : 1;
    facts.bias = biasPositionOf(node);
    if (facts.kind == MatrixProduct) {
        const bool isPacked = node.op == "MatMulNBits" || node.op == "MatMulBnb4";
        facts.channelAxis = isPacked ? 0 : node.attributes.flag("transB") ? -2 : -1;
        return;
    }
    facts.channelAxis = facts.kind == TransposedConvolution ? 1 : 0;
    const int weights = node.input(facts.weights);
    const Shape filter = weights == noIndex ? Shape() : graph.tensors[weights].shape.value_or(Shape());
    describeWindow(node, filter.size() > 2 ? Shape(filter.begin() + 2, filter.end()) : Shape(), facts.window);
}

/// From opset 11 on, the limits of a Clip are inputs, and are left open here.
void describeActivation(const Node& node, OpFacts& facts)
{
    ActivationFacts& activation = facts.activation;
    if (facts.isProduct())
        activation.fusedName = node.attributes.text("activation");
    const std::string_view name = facts.kind == Clamp ? node.op : activation.fusedName;
    if (name == "Relu") {
        activation.lowest = 0;
    } else if (name == "Clip") {
        const std::vector<double> limits =
            node.attributes.numbers("activation_params", {node.attributes.number("min", activation.lowest),
                                                          node.attributes.number("max", activation.highest)});
        activation.lowest = static_cast<float>(limits.at(0));
        activation.highest = static_cast<float>(limits.at(1));
    }
}

} // namespace

void describeOperator(const Graph& graph, const Node& node, OpFacts& facts)
{
    facts.kind = node.callsFunction ? Call : entryOf(node).kind;
    facts.scales = scalesOf(node);
    facts.hasFixedRange = facts.kind == Sigmoid || facts.kind == Softmax;
    if (facts.kind == QuantizeStep || facts.kind == DequantizeStep || facts.kind == Resize || node.op == "OneHot")
        facts.firstSetting = 1;
    if (node.op == "GatherBlockQuantized") {
        facts.data = 1;
        facts.packedWeights = 0;
    } else if (node.op == "MatMulNBits" || node.op == "MatMulBnb4") {
        facts.packedWeights = 1;
    }
    if (facts.kind == Convolution || facts.kind == TransposedConvolution || facts.kind == MatrixProduct)
        describeProduct(graph, node, facts);
    else if (node.attributes.has("kernel_shape"))
        describeWindow(node, {}, facts.window);
    describeActivation(node, facts);
}

bool takesAttribute(const Node& node, std::string_view name, std::string_view value)
{
    return std::ranges::any_of(split(entryOf(node).attributes, ' '), [&](std::string_view known) {
        return known == name || (known.starts_with(name) && known.substr(name.size()) == '=' + std::string(value));
    });
}

std::string whatIsNotUnderstood(const Node& node, const std::vector<std::string_view>& attributes)
{
    if (const int newest = node.domain.empty() ? newestOpset : 1; node.version > newest)
        return fmt::format("its opset is {}, and what it means after opset {} is not known", node.version, newest);
    for (const std::string_view name : attributes) {
        // The first is a hint of opset 1 about memory. ONNX leaves names with two underscores to tools.
        if (name == "consumed_inputs" || name.starts_with("__"))
            continue;
        if (hasMovedToInputs(node, name))
            return fmt::format("in opset {}, {} is an input and no attribute", node.version, printable(name));
        const AttributeValue* value = node.attributes.find(name);
        const std::string text = value ? attributeText(*value) : "";
        if (!takesAttribute(node, name, text))
            return fmt::format("what its attribute {}{}{} means is not known", printable(name), value ? "=" : "", text);
    }
    return {};
}

} // namespace layerscope::onnx
