#include "model/formats/onnx/integer_rules.h"

#include "model/base/error.h"
#include "model/base/text.h"
#include "model/formats/onnx/derive_quantization.h"

#include <algorithm>

namespace layerscope::onnx {
namespace {

/// ONNX Runtime fuses these with the DequantizeLinear before them and the QuantizeLinear after them.
constexpr std::string_view rescaling = "Conv ConvTranspose Gemm MatMul Add Mul Concat AveragePool GlobalAveragePool "
                                       "LeakyRelu Sigmoid Softmax";
constexpr std::string_view sharing = "Identity Reshape Flatten Squeeze Unsqueeze Transpose Slice Split Gather Tile "
                                     "Expand DepthToSpace SpaceToDepth Pad Resize MaxPool ReduceMax ReduceMin";

constexpr int firstOpsetWithCodes = 10;
constexpr int firstOpsetPerChannel = 13;

bool isAmong(std::string_view names, const Node& node)
{
    return node.domain.empty() && !node.callsFunction && std::ranges::count(split(names, ' '), node.op) > 0;
}

QuantizationPtr fixedOutputOf(const Node& node, ElementType codes)
{
    const CodeRange range = codeRangeOf(codes);
    if (!node.facts.hasFixedRange)
        return {};
    return perTensorQuantization(1 / static_cast<float>(range.highest - range.lowest + 1), range.lowest);
}

std::optional<IntegerKernel> kernelOf(const Graph& graph, const Node& node, ElementType codes)
{
    if (!node.notUnderstood.empty())
        return {};
    if (node.facts.scales == OpScales::AmongInputs || node.facts.quantizes() || node.facts.dequantizes())
        return IntegerKernel{};
    // An operator that is handed no scale takes codes for plain numbers, and pads with 0 unless it is told otherwise.
    const bool readsCodes = node.input(0) != noIndex && isInteger(graph.tensors[node.input(0)].type);
    if (readsCodes && node.op == "Pad" && node.input(2) == noIndex &&
        node.attributes.text("mode", "constant") == "constant")
        return {};
    if (isAmong(sharing, node) || (readsCodes && isAmong("Concat", node)))
        return IntegerKernel{.sharesScale = true};
    if (readsCodes)
        return isAmong("ArgMax ArgMin", node) ? std::optional(IntegerKernel{}) : std::nullopt;
    if (isAmong(rescaling, node))
        return IntegerKernel{.fixedOutput = fixedOutputOf(node, codes)};
    return {};
}

ProductRules productOf(const Graph& graph, const Node& node, ElementType /*data*/)
{
    const int weights = node.input(node.facts.weights);
    const bool isBatch = node.facts.kind == OpKind::MatrixProduct && weights != noIndex &&
                         graph.tensors[weights].shape.value_or(Shape()).size() > 2;
    const bool hasAxis = node.facts.scales != OpScales::OfTensors || node.version >= firstOpsetPerChannel;
    // ONNX Runtime takes one zero point only.
    const bool isBareConvolution = node.facts.scales == OpScales::Later && node.facts.kind == OpKind::Convolution;
    return {.mayBePerChannel = hasAxis && !isBatch && !isBareConvolution, .mayBeAsymmetric = true};
}

void requireScheme(const Model& model, ElementType /*codes*/, bool /*hasZeroPoints*/, bool perChannel)
{
    for (const Node& node : model.main().nodes) {
        if (!node.domain.empty())
            continue;
        require(node.version >= firstOpsetWithCodes,
                "the model's opset is {}, and ONNX has had quantized tensors only since opset {}; convert it first",
                node.version, firstOpsetWithCodes);
        require(!perChannel || node.version >= firstOpsetPerChannel,
                "the model's opset is {}, and ONNX has had a scale for each channel only since opset {}; convert it "
                "first, or use a scheme that ends in -per-tensor",
                node.version, firstOpsetPerChannel);
    }
}

} // namespace

// On x86, ONNX Runtime fuses no operator whose signed codes have several readers.
constexpr IntegerRules integerRules{.kernelOf = kernelOf,
                                    .productOf = productOf,
                                    .requireScheme = requireScheme,
                                    .storeScales = storeQuantization,
                                    .multiplication = "Mul",
                                    .multiplicationVersion = firstOpsetWithCodes,
                                    .widestWeights = ElementType::Int16,
                                    .prefersUnsigned = true,
                                    .foldsClamps = true};

} // namespace layerscope::onnx
