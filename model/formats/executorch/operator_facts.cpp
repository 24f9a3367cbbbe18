#include "model/formats/executorch/operator_facts.h"

#include "model/base/error.h"
#include "model/base/text.h"
#include "model/formats/executorch/format.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <tuple>
#include <utility>

namespace layerscope::pte {
namespace {

using enum OpKind;

struct Entry {
    std::string_view op;
    OpKind kind = Other;
    /// A kernel's arguments in order: a position among the node's inputs, or the name of an attribute. The data is
    /// always input 0, and a product's weights and bias are 1 and 2.
    std::string_view parameters;
};

constexpr Entry entries[] = {
    {viewOperator, Reshape},
    {dimOrderOperator, Rearrange},
    {"MoveCall", Identity},

    {"XNNAbs", Arithmetic},
    {"XNNAdd", Add},
    {"XNNApproxGelu", Activation},
    {"XNNArgMaxPooling2d", MaxPool},
    {"XNNAvgPooling2d", Average},
    {"XNNBatchMatrixMultiply", MatrixProduct},
    {"XNNCeiling", Arithmetic},
    {"XNNClamp", Clamp},
    {"XNNConcatenate2", Concatenate},
    {"XNNConcatenate3", Concatenate},
    {"XNNConcatenate4", Concatenate},
    {"XNNConcatenate5", Concatenate},
    {"XNNConv2d", Convolution},
    {"XNNConvTranspose2d", TransposedConvolution},
    {"XNNConvert", Cast},
    {"XNNCopy", Identity},
    {"XNNCos", Arithmetic},
    {"XNNDepthwiseConv2d", Convolution},
    {"XNNDiv", Divide},
    {"XNNELU", Activation},
    {"XNNExp", Arithmetic},
    {"XNNFloor", Arithmetic},
    {"XNNFullyConnected", MatrixProduct},
    {"XNNGelu", Activation},
    {"XNNGlobalAvgPooling2d", Average},
    {"XNNHardswish", Activation},
    {"XNNLeakyReLU", Activation},
    {"XNNLog", Arithmetic},
    {"XNNMaxPooling2d", MaxPool},
    {"XNNMaximum", Arithmetic},
    {"XNNMinimum", Arithmetic},
    {"XNNMultiply", Multiply},
    {"XNNNegate", Arithmetic},
    {"XNNPReLU", Activation},
    {"XNNReciprocalSquareRoot", Arithmetic},
    {"XNNScaledDotProductAttention", OtherWeighted},
    {"XNNSigmoid", Sigmoid},
    {"XNNSin", Arithmetic},
    {"XNNSoftmax", Softmax},
    {"XNNSquare", Arithmetic},
    {"XNNSquareRoot", Arithmetic},
    {"XNNStaticConstantPad", Pad},
    {"XNNStaticReshape", Reshape},
    {"XNNStaticResizeBilinear2D", Resize},
    {"XNNStaticSlice", Slice},
    {"XNNStaticTranspose", Rearrange},
    {"XNNSubtract", Subtract},
    {"XNNTanh", Sigmoid},

    {"aten::_log_softmax.out", Activation, "0 axis half_to_float"},
    {"aten::_native_batch_norm_legit_no_training.out", BatchNormalization, "0 1 2 3 4 momentum eps"},
    {"aten::_softmax.out", Softmax, "0 axis half_to_float"},
    {"aten::_to_copy.out", Cast, "0 non_blocking memory_format"},
    {"aten::abs.out", Arithmetic, "0"},
    {"aten::add.Scalar_out", Add, "0 1 alpha"},
    {"aten::add.out", Add, "0 1 alpha"},
    {"aten::addmm.out", MatrixProduct, "2 0 1 beta alpha"},
    {"aten::alias_copy.out", Identity, "0"},
    {"aten::avg_pool2d.out", Average, "0 kernel_size stride padding ceil_mode count_include_pad divisor_override"},
    {"aten::bmm.out", MatrixProduct, "0 1"},
    {"aten::cat.out", Concatenate, "0 axis"},
    {"aten::clamp.out", Clamp, "0 min max"},
    {"aten::clone.out", Identity, "0 memory_format"},
    {"aten::constant_pad_nd.out", Pad, "0 pad value"},
    {"aten::convolution.out", Convolution, "0 1 2 stride padding dilation transposed output_padding groups"},
    {"aten::copy_", Other, "0 1 non_blocking"},
    {"aten::cumsum.out", Reduction, "0 1 dtype"},
    {"aten::div.Scalar_out", Divide, "0 1"},
    {"aten::div.out", Divide, "0 1"},
    {"aten::exp.out", Arithmetic, "0"},
    {"aten::expand_copy.out", Rearrange, "0 sizes implicit"},
    {"aten::gelu.out", Activation, "0 approximate"},
    {"aten::gt.Scalar_out", Arithmetic, "0 1"},
    {"aten::hardtanh.out", Clamp, "0 min max"},
    {"aten::leaky_relu.out", Activation, "0 alpha"},
    {"aten::max_pool2d_with_indices.out", MaxPool, "0 kernel_size stride padding dilation ceil_mode"},
    {"aten::mean.out", Average, "0 axes keepdim dtype"},
    {"aten::mm.out", MatrixProduct, "0 1"},
    {"aten::mul.Scalar_out", Multiply, "0 1"},
    {"aten::mul.out", Multiply, "0 1"},
    {"aten::permute_copy.out", Rearrange, "0 perm"},
    {"aten::relu.out", Clamp, "0"},
    {"aten::select_copy.int_out", Slice, "0 axis index"},
    {"aten::sigmoid.out", Sigmoid, "0"},
    {"aten::slice_copy.Tensor_out", Slice, "0 axis start end step"},
    {"aten::sqrt.out", Arithmetic, "0"},
    {"aten::squeeze_copy.dims_out", Reshape, "0 axes"},
    {"aten::sub.out", Subtract, "0 1 alpha"},
    {"aten::sum.IntList_out", Reduction, "0 axes keepdim dtype"},
    {"aten::sym_size.int", ReadShape, "0 axis"},
    {"aten::tanh.out", Sigmoid, "0"},
    {"aten::unsqueeze_copy.out", Reshape, "0 axis"},
    {"aten::upsample_bilinear2d.vec_out", Resize, "0 output_size align_corners scale_factors"},
    {"aten::upsample_nearest2d.vec_out", Resize, "0 output_size scale_factors"},
    {"aten::view_copy.out", Reshape, "0 size"},
    {"aten::where.self_out", Arithmetic, "0 1 2"},
    {"dim_order_ops::_clone_dim_order.out", Identity, "0 non_blocking dim_order"},
    {"dim_order_ops::_to_dim_order_copy.out", Cast, "0 non_blocking dim_order"},
    {"executorch_prim::et_view.default", Reshape, "0 size"},
    {"quantized_decomposed::add.out", Add, "0 1 2 a_min a_max 3 4 5 b_min b_max 6 7 quant_min quant_max"},
    {"quantized_decomposed::dequantize_per_channel.out", DequantizeStep,
     "0 1 2 axis quant_min quant_max dtype out_dtype"},
    {"quantized_decomposed::dequantize_per_tensor.out", DequantizeStep, "0 1 2 quant_min quant_max dtype out_dtype"},
    {"quantized_decomposed::quantize_per_channel.out", QuantizeStep, "0 1 2 axis quant_min quant_max dtype"},
    {"quantized_decomposed::quantize_per_tensor.out", QuantizeStep, "0 1 2 quant_min quant_max dtype"},
};

Entry entryOf(std::string_view op)
{
    const auto* found = std::ranges::find(entries, op, &Entry::op);
    return found == std::end(entries) ? Entry() : *found;
}

bool isXnnpack(const Node& node)
{
    return node.op.starts_with("XNN");
}

bool takesScalesAmongInputs(const Node& node)
{
    return node.op == "quantized_decomposed::add.out";
}

bool holdsIntegers(const Graph& graph, int tensor)
{
    return tensor != noIndex && isInteger(graph.tensors[tensor].type);
}

OpKind kindOf(const Graph& graph, const Node& node)
{
    const OpKind kind = node.domain.empty() ? entryOf(node.op).kind : Other;
    if (node.op == "XNNConvert")
        return holdsIntegers(graph, node.output()) ? Quantize : holdsIntegers(graph, node.input(0)) ? Dequantize : Cast;
    const auto isSet = [&](std::string_view name, double usual) {
        return attempt([&] { return node.attributes.number(name, usual) != usual; }).value_or(true);
    };
    if (kind == Convolution && isSet("transposed", 0))
        return TransposedConvolution;
    return (kind == Add || kind == Subtract) && isSet("alpha", 1) ? Arithmetic : kind;
}

/// PyTorch lets one number stand for every axis, and for both ends of one.
WindowFacts windowOf(const Node& node, const Shape& kernel, bool isPool)
{
    const Attributes& options = node.attributes;
    const std::size_t axes = isPool ? 2 : kernel.size();
    const auto listed = [&](std::string_view name, const Shape& fallback) {
        Shape list = options.integers(name);
        list = list.empty() ? fallback : list;
        return list.size() == 1 ? Shape(axes, list.front()) : list;
    };
    WindowFacts window{.kernel = listed("kernel_size", kernel),
                       .dilations = listed("dilation", {1}),
                       .pads = listed("padding", {0}),
                       .groups = options.integer("groups", 1),
                       .channelsFirst = !isXnnpack(node)};
    window.strides = listed("stride", isPool ? window.kernel : Shape{1});
    if (window.pads.size() == axes) {
        for (std::size_t axis = 0; axis < axes; ++axis)
            window.pads.push_back(window.pads[axis]);
    }
    return window;
}

void describeProduct(const Graph& graph, const Node& node, OpFacts& facts)
{
    facts.weights = 1;
    facts.bias = 2;
    if (facts.kind == MatrixProduct) {
        facts.channelAxis = node.op == "XNNFullyConnected" && !node.attributes.flag("transposed_weights") ? 0 : -1;
        return;
    }
    const bool inputsComeFirst = facts.kind == TransposedConvolution && !isXnnpack(node);
    facts.channelAxis = node.op == "XNNDepthwiseConv2d" ? -1 : inputsComeFirst ? 1 : 0;
    const Shape filter = node.input(1) == noIndex ? Shape() : graph.tensors[node.input(1)].shape.value_or(Shape());
    facts.window = windowOf(node, filter.size() > 2 ? Shape(filter.begin() + 2, filter.end()) : Shape(), false);
}

void describeActivation(const Node& node, OpKind kind, ActivationFacts& activation)
{
    constexpr float relu6Limit = 6;
    activation.lowest =
        node.op == "aten::relu.out" ? 0 : static_cast<float>(node.attributes.number("min", activation.lowest));
    activation.highest = static_cast<float>(node.attributes.number("max", activation.highest));
    if (kind == Clamp || (std::isinf(activation.lowest) && std::isinf(activation.highest)))
        return;
    activation.lowest = std::max(activation.lowest, std::numeric_limits<float>::lowest());
    activation.fusedName = "CLAMP";
    if (activation.lowest == 0 && (std::isinf(activation.highest) || activation.highest == relu6Limit))
        activation.fusedName = std::isinf(activation.highest) ? "RELU" : "RELU6";
}

void attachScalesAt(Graph& graph, const Node& node, int codes, std::size_t position)
{
    const auto constantAt = [&](std::size_t at) {
        require(node.input(at) == noIndex || graph.tensors[node.input(at)].constant, "it is computed");
        return node.input(at) == noIndex ? Tensor() : graph.tensors[node.input(at)].constant.value();
    };
    if (!holdsIntegers(graph, codes) || graph.tensors[codes].quantization)
        return;
    std::ignore = attempt([&] {
        graph.tensors[codes].quantization = std::make_shared<const Quantization>(
            quantizationOf(node, graph.tensors[codes].spec().shape, constantAt(position), constantAt(position + 1)));
    });
}

} // namespace

std::vector<Parameter> parametersOf(std::string_view op)
{
    std::vector<Parameter> parameters;
    for (const std::string_view word : split(entryOf(op).parameters, ' ')) {
        if (const std::optional<std::int64_t> position = parseInteger(word))
            parameters.push_back({.input = static_cast<std::size_t>(*position)});
        else if (!word.empty())
            parameters.push_back({.name = word});
    }
    return parameters;
}

void describeOperator(const Graph& graph, const Node& node, OpFacts& facts)
{
    facts.kind = kindOf(graph, node);
    facts.scales = takesScalesAmongInputs(node) ? OpScales::AmongInputs : OpScales::OfTensors;
    facts.hasFixedRange = facts.kind == Sigmoid || facts.kind == Softmax;
    if (facts.kind == QuantizeStep || facts.kind == DequantizeStep)
        facts.firstSetting = 1;
    if (facts.kind == Convolution || facts.kind == TransposedConvolution || facts.kind == MatrixProduct)
        describeProduct(graph, node, facts);
    else if (node.attributes.has("kernel_size"))
        facts.window = windowOf(node, {}, true);
    describeActivation(node, facts.kind, facts.activation);
}

void attachScales(Graph& graph, const Node& node)
{
    const OpKind kind = entryOf(node.op).kind;
    if (takesScalesAmongInputs(node)) {
        attachScalesAt(graph, node, node.input(0), 1);
        attachScalesAt(graph, node, node.input(3), 4);
        attachScalesAt(graph, node, node.output(), 6);
    } else if (kind == QuantizeStep || kind == DequantizeStep) {
        attachScalesAt(graph, node, kind == QuantizeStep ? node.output() : node.input(0), 1);
    }
}

Quantization quantizationOf(const Node& node, const Shape& shape, const Tensor& scales, const Tensor& zeroPoints)
{
    require(scales.count() > 0, "it has no scale");
    Quantization quantization{toVector<float>(scales), zeroPoints ? toIntegers(zeroPoints) : Shape()};
    quantization.spreadZeroPoint();
    require(quantization.zeroPoints.size() == quantization.scales.size(), "it has {} scales, but {} zero points",
            quantization.scales.size(), quantization.zeroPoints.size());
    if (!quantization.isPerTensor())
        quantization.axis = static_cast<int>(unsignedAxis(shape.size(), node.attributes.integer("axis")));
    std::ignore = ScaleIndexer(quantization, shape);
    return quantization;
}

} // namespace layerscope::pte
