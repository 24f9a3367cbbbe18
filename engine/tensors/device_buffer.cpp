#include "engine/tensors/device_buffer.h"

#include "engine/precision/roles.h"
#include "engine/tensors/channels.h"
#include "model/base/error.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

using Field = TidlField;

/// A quantization pair never has more nodes between a tensor and its real consumer.
constexpr int conversionDepth = 2;

bool isLinearConversion(const Node& node)
{
    return (node.facts.kind == OpKind::QuantizeStep || node.facts.kind == OpKind::DequantizeStep) &&
           !node.outputs.empty() && node.input(0) != noIndex;
}

/// The rows and columns that a node reads beyond its first input.
Shape reachOf(const Node& node)
{
    const WindowFacts& window = node.facts.window;
    const Shape dilations = window.dilations.empty() ? Shape{1, 1} : window.dilations;
    if (node.facts.kind == OpKind::TransposedConvolution)
        return {0, 0};
    if (window.padsToSameSize && window.kernel.size() == 2 && dilations.size() == 2) {
        const auto half = [&](int axis) {
            return checkedSum(checkedProduct(window.kernel[axis] - 1, dilations[axis]), 1) / 2;
        };
        return {half(0), half(1)};
    }
    const Shape& pads = window.pads;
    return pads.size() == 4 ? Shape{std::max(pads[0], pads[2]), std::max(pads[1], pads[3])} : Shape{0, 0};
}

Shape widestReach(const Graph& graph, int tensor, int depth)
{
    Shape widest{0, 0};
    for (const int consumer : graph.tensors[tensor].consumers) {
        const Node& node = graph.nodes[consumer];
        if (node.input(0) != tensor)
            continue;
        const bool passesOn = isLinearConversion(node) && node.outputs[0] != noIndex && depth < conversionDepth;
        const Shape reach = passesOn ? widestReach(graph, node.outputs[0], depth + 1) : reachOf(node);
        widest = {std::max(widest[0], reach[0]), std::max(widest[1], reach[1])};
    }
    return widest;
}

/// The recorded layout, spelled for this tensor. TIDL's sizes may be in its own order, or in the tensor's.
std::optional<DeviceBuffer> recordedBuffer(const TidlBuffer& buffer, const TensorSpec& spec, AxisOrder order)
{
    BufferLayout layout = *buffer.layout;
    if (elementCount(layout.shape) != elementCount(spec.shape))
        return std::nullopt;
    const ImageSize size = imageSizeOf(layout.shape, AxisOrder::Nchw);
    if (order == AxisOrder::Nhwc && imageSizeOf(spec.shape, order) == size) {
        layout.shapeOrder = order;
        std::rotate(layout.shape.end() - 3, layout.shape.end() - 2, layout.shape.end());
    }
    return DeviceBuffer{LayoutKind::Recorded, layout, buffer.params.quantization(), buffer.params};
}

void describeQuantization(const TensorSpec& spec, TidlParams& params)
{
    if (!spec.quantization) {
        params[Field::TensorScale] = {.values = {1}, .remark = "not quantized"};
        params[Field::TensorZeroPoint].remark = params[Field::TensorType].remark = "not quantized";
        return;
    }
    const Quantization& quantization = *spec.quantization;
    const Shape& zeroPoints = quantization.zeroPoints;
    TidlParam& scale = params[Field::TensorScale] = {ParamSource::Computed, {}, "1 / the model's scale"};
    for (const double step : quantization.scales)
        scale.values.push_back(1 / step);
    const bool allAlike = std::ranges::count(zeroPoints, zeroPoints.front()) == std::ssize(zeroPoints);
    params[Field::TensorZeroPoint] = {ParamSource::File,
                                      {zeroPoints.begin(), allAlike ? zeroPoints.begin() + 1 : zeroPoints.end()},
                                      "from the model"};
    params[Field::TensorType] = {
        ParamSource::Computed, {allAlike && zeroPoints.front() == 0 ? 0.0 : 1.0}, "from the zero point"};
}

void describeRange(const TensorSpec& spec, const std::optional<ValueRange>& observed, TidlParams& params)
{
    const std::optional<ValueRange> range = observed ? observed : representableRange(spec);
    const ParamSource source = range ? ParamSource::Computed : ParamSource::NotApplicable;
    const std::string remark = observed ? "observed in these values"
                               : range  ? "what the codes can stand for"
                                        : "no finite value";
    params[Field::MinTensorValue] = {source, {range.value_or(ValueRange()).low}, remark};
    params[Field::MaxTensorValue] = {source, {range.value_or(ValueRange()).high}, remark};
}

} // namespace

std::string_view nameOf(LayoutKind kind)
{
    constexpr std::string_view names[] = {"dense", "tidl", "recorded", "custom"};
    return names[static_cast<std::size_t>(kind)];
}

std::string_view provenanceOf(LayoutKind kind)
{
    constexpr std::string_view texts[] = {
        "dense, as the model holds it",
        "predicted from the consumers' kernels; TI's compiler may choose larger pitches",
        "recorded in TIDL's artifacts", "as you set it"};
    return texts[static_cast<std::size_t>(kind)];
}

int beforeQuantization(const Graph& graph, int tensor)
{
    return sourceThrough(graph, tensor, {OpKind::QuantizeStep});
}

int storedTensorOf(const Graph& graph, int tensor)
{
    const int codes = codesBehind(graph, tensor);
    // A TFLite DEQUANTIZE of computed codes is a layer of its own.
    return graph.tensors[codes].constant ? codes : sourceThrough(graph, tensor, {OpKind::DequantizeStep});
}

std::vector<DeviceBuffer> deviceBuffersOf(const Model& model, TensorId id, const TensorSpec& spec,
                                          const TidlArtifacts* artifacts)
{
    const Graph& graph = model.graphs[id.graph];
    const AxisOrder order = axisOrderOf(model.format, graph.tensors[id.tensor], spec.shape);
    const BufferLayout dense = BufferLayout::dense(spec, order);
    BufferLayout planar = dense;
    planar.order = AxisOrder::Nchw;
    const Shape reach = spec.rank() == 4 ? widestReach(graph, id.tensor, 0) : Shape{0, 0};
    planar.border = Border::tidl(reach[1], reach[0]);

    std::vector<DeviceBuffer> buffers{{LayoutKind::Tidl, planar}, {LayoutKind::Dense, dense}};
    if (graph.tensors[id.tensor].constant)
        std::swap(buffers[0], buffers[1]);
    for (const int named : {id.tensor, beforeQuantization(graph, id.tensor)}) {
        const TidlBuffer* known = artifacts == nullptr ? nullptr : artifacts->find(graph.tensors[named].name);
        if (const std::optional<DeviceBuffer> recorded =
                known == nullptr ? std::nullopt : recordedBuffer(*known, spec, order)) {
            buffers.insert(buffers.begin(), *recorded);
            break;
        }
    }
    return buffers;
}

std::string packForDevice(const Tensor& tensor, const DeviceBuffer& buffer)
{
    const BufferLayout& layout = buffer.layout;
    const bool converts = buffer.quantization || layout.type != tensor.type();
    const Tensor stored =
        converts ? storeAs(realValues(tensor), {layout.type, {}, buffer.quantization}, Ties::AwayFromZero) : tensor;
    const double fill = stored.quantization() ? static_cast<double>(stored.quantization()->zeroPoint()) : 0;
    return BufferMap(layout).pack(stored.reinterpreted({stored.type(), layout.shape}), fill);
}

TensorOrigin originOf(const Graph& graph, int tensor)
{
    TensorOrigin origin{tensor};
    const QuantizationPtr& output = graph.tensors[tensor].quantization;
    const int producer = graph.tensors[beforeQuantization(graph, tensor)].producer;
    if (!output || producer == noIndex)
        return origin;
    const Node& node = graph.nodes[producer];
    if (!node.facts.isProduct())
        return origin;
    const auto quantizationAt = [&](std::size_t position) {
        return node.input(position) == noIndex
                   ? nullptr
                   : graph.tensors[storedTensorOf(graph, node.input(position))].quantization;
    };
    const QuantizationPtr input = quantizationAt(node.facts.data);
    const QuantizationPtr weights = quantizationAt(node.facts.weights);
    if (!input || !weights)
        return origin;
    for (const double scale : weights->scales)
        origin.roundBits.push_back(std::round(std::log2(output->scale() / (input->scale() * scale))));
    if (!std::ranges::all_of(origin.roundBits, [](double bits) { return std::isfinite(bits); }))
        origin.roundBits.clear();
    else if (std::ranges::count(origin.roundBits, origin.roundBits.front()) == std::ssize(origin.roundBits))
        origin.roundBits.resize(1);
    return origin;
}

TidlParams tidlParamsOf(const TensorSpec& spec, const TensorOrigin& origin, const DeviceBuffer& buffer,
                        const std::optional<ValueRange>& observed)
{
    if (buffer.recorded)
        return *buffer.recorded;
    TidlParams params;
    params.describeLayout(BufferMap(buffer.layout), ParamSource::Computed, std::string(provenanceOf(buffer.kind)));
    for (const Field field : {Field::ElementType, Field::DimValues}) {
        if (params[field].applies() && origin.index)
            params[field] = {ParamSource::File, params[field].values, "from the model, in TIDL's terms"};
    }
    params[Field::NumDim].remark = "short shapes are aligned to the right";
    if (origin.index)
        params[Field::DataId] = {
            ParamSource::File, {static_cast<double>(*origin.index)}, "the model's tensor index; TIDL numbers its own"};
    if (origin.roundBits.empty())
        params[Field::RoundBits].remark = "not the output of a quantized convolution or product";
    else
        params[Field::RoundBits] = {ParamSource::Computed, origin.roundBits,
                                    "the shift nearest to the layer's multiplier"};
    describeQuantization(spec, params);
    describeRange(spec, observed, params);
    return params;
}

} // namespace layerscope
