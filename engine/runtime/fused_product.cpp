#include "engine/runtime/fused_product.h"

#include "engine/operators/registry.h"
#include "engine/operators/shared/product.h"
#include "engine/runtime/storage.h"

#include <memory>
#include <utility>

namespace layerscope {
namespace {

/// Null unless the tensor is the result of a spelled-out dequantization of codes with a known scale.
const TensorInfo* dequantizedInto(const Graph& graph, int tensor)
{
    const int producer = tensor == noIndex ? noIndex : graph.tensors[tensor].producer;
    if (producer == noIndex || graph.nodes[producer].facts.kind != OpKind::DequantizeStep)
        return nullptr;
    const int codes = graph.nodes[producer].input(0);
    return codes != noIndex && graph.tensors[codes].quantization ? &graph.tensors[codes] : nullptr;
}

bool hasScalesByChannel(const TensorInfo& weights, int channelAxis)
{
    const Quantization& steps = *weights.quantization;
    const auto rank = weights.shape ? static_cast<int>(weights.shape->size()) : 0;
    return rank >= 2 && elementCount(*weights.shape) > 0 &&
           (steps.isPerTensor() || (steps.blockSize == 0 && (steps.axis - channelAxis) % rank == 0));
}

} // namespace

std::optional<FusedCodes> bytesOfProduct(const Graph& graph, const Node& node, std::span<const Tensor> operands)
{
    if (node.emulation || (node.facts.kind != OpKind::Convolution && node.facts.kind != OpKind::MatrixProduct))
        return {};
    const TensorInfo* data = dequantizedInto(graph, node.input(node.facts.data));
    const TensorInfo* weights = dequantizedInto(graph, node.input(node.facts.weights));
    if (!data || !storageOf(*data).hasSteps() || bitsOf(data->type) != 8 ||
        operands[node.facts.data].type() != ElementType::Float32)
        return {};
    if (!weights || !weights->constant || weights->type != ElementType::Int8 ||
        !hasScalesByChannel(*weights, node.facts.channelAxis))
        return {};
    return FusedCodes{store(operands[node.facts.data], storageOf(*data), Ties::ToEven), weights->constantValue()};
}

void fuseProduct(Product& product, Tensors& operands, const FusedCodes& codes)
{
    const Quantization& input = *(operands[product.input] = codes.data).quantization();
    const Quantization& weights = *(operands[product.weights] = codes.weights).quantization();
    const std::int64_t channels = product.shape.outputChannels();
    auto scaling = std::make_shared<const ProductScaling>(ProductScaling{
        .finish = Finish::Real,
        .inputZeroPoints = {static_cast<std::int32_t>(input.zeroPoint())},
        .inputScales = {input.scale()},
        .weightZeroPoints = perChannel(std::vector<std::int32_t>(weights.zeroPoints.begin(), weights.zeroPoints.end()),
                                       channels, "zero points"),
        .weightScales = perChannel(weights.scales, channels, "scales")});
    product.scaling = [scaling](const Frame&) { return scaling; };
    if (product.bias != noInput && product.sumsStartFromBias()) {
        Quantization ofSums{.zeroPoints = Shape(channels)};
        for (const float scale : scaling->weightScales)
            ofSums.scales.push_back(scale * input.scale());
        operands[product.bias] = quantize(operands[product.bias].reshaped({channels}), ElementType::Int32,
                                          std::make_shared<const Quantization>(ofSums), Ties::ToEven);
    }
}

Tensors runFused(const Model& model, NodeId id, Tensors operands, const FusedCodes& codes,
                 const ExecutionOptions& options)
{
    const OpDefinition* definition = findOperator(model.format, model.graphs[id.graph].nodes[id.node]);
    require(definition && definition->describe, "it is no plain product");
    std::vector<Operand> known;
    for (const Tensor& operand : operands)
        known.push_back({operand.spec(), [operand] { return operand; }});
    Product product = definition->describe(NodeView(model, id, known));
    fuseProduct(product, operands, codes);
    const Kernel kernel = kernelOf(std::move(product));
    Frame frame(operands, kernel.outputs, options.arithmetic, options.threads);
    kernel.run(frame);
    return frame.takeOutputs();
}

} // namespace layerscope
