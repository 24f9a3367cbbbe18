#include "engine/shipping/weight_rules.h"

#include "engine/precision/roles.h"
#include "engine/shipping/stored_operand.h"
#include "model/graph/model_format.h"
#include "model/writing/codes.h"
#include "model/writing/integer_rules.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace layerscope {
namespace {

constexpr std::int64_t highestOfSevenBits = 64;
/// Below this, the multiplier that an integer kernel makes of the scales may round to 0.
constexpr double smallestScale = 1e-9;

std::string whyFixed(const Graph& graph, const Node& node, const std::optional<StoredOperand>& weights)
{
    if (!node.facts.isProduct() || node.input(node.facts.data) == noIndex)
        return "it has no weights that can be rewritten";
    if (!node.notUnderstood.empty())
        return node.notUnderstood;
    if (node.facts.scales == OpScales::OfWeights && node.facts.channelAxis == 0)
        return "its weights are packed in blocks";
    if (!weights)
        return "its weights are computed";
    const TensorInfo& info = graph.tensors[weights->tensor];
    if (info.isStoredSparse)
        return "its weights are sparse";
    if (!info.quantization || !isInteger(info.type))
        return "its weights are not integer codes with a scale";
    if (info.quantization->blockSize > 0)
        return "its weights have a scale for each block";
    return {};
}

/// Of int8 codes, and 0 for any others.
int largestByteOf(const Tensor& codes)
{
    int reach = 0;
    if (codes.type() == ElementType::Int8) {
        for (const std::int8_t code : codes.values<std::int8_t>())
            reach = std::max(reach, std::abs(code));
    }
    return reach;
}

bool takesBias(const Graph& graph, int index)
{
    const Node& node = graph.nodes[index];
    if (node.input(node.facts.bias) == noIndex)
        return node.facts.bias != noInput && node.facts.scales != OpScales::OfWeights;
    const std::optional<StoredOperand> bias = storedOperand(graph, index, node.facts.bias);
    return bias && bitsOf(graph.tensors[bias->tensor].type) >= 32;
}

} // namespace

WeightRules weightRules(const Edits& edits, int node)
{
    const Graph& graph = edits.graph();
    const Node& product = graph.nodes[node];
    const std::optional<StoredOperand> weights = storedOperand(graph, node, product.facts.weights);
    if (std::string reason = whyFixed(graph, product, weights); !reason.empty() || !weights)
        return {std::move(reason)};
    const Tensor codes = valueOf(graph, *weights);
    const Quantization& steps = *codes.quantization();
    const auto rank = static_cast<int>(codes.rank());
    if (rank < 2 || codes.count() == 0)
        return {"its weights have no channels"};
    const int axis = (product.facts.channelAxis + rank) % rank;
    if (!steps.isPerTensor() && (steps.axis + rank) % rank != axis)
        return {"its weights' scales do not run along its channels"};

    const ElementType data = graph.tensors[storedInput(graph, product.input(product.facts.data))].type;
    const ProductRules rules = edits.model->format->integerRules->productOf(graph, product, data);
    const bool isSymmetric = !rules.mayBeAsymmetric || (isSignedInteger(codes.type()) &&
                                                        std::ranges::all_of(steps.zeroPoints, std::logical_not()));
    const bool hasPowers = isSymmetric && std::ranges::all_of(steps.scales, isPowerOfTwo) &&
                           !std::ranges::all_of(steps.scales, [](float scale) { return scale == 1; });
    // Quantizers leave a bit unused for processors whose sums of two products would otherwise saturate.
    const int reach = isSymmetric ? largestByteOf(codes) : 0;
    const bool saturates = edits.execution.arithmetic.saturatePairs && reach > highestOfSevenBits &&
                           bitsOf(data) != 16 && sumsInPairs(graph, product, codes.shape());
    return {.isPerChannel = !steps.isPerTensor(),
            .mayBePerChannel = !steps.isPerTensor() || rules.mayBePerChannel,
            .takesBias = takesBias(graph, node),
            .type = codes.type(),
            .isSymmetric = isSymmetric,
            .channelAxis = axis,
            .hasPowersOfTwo = hasPowers,
            .hasSevenBits =
                saturates || (!hasPowers && (reach == highestOfSevenBits || reach == highestOfSevenBits - 1)),
            .saturates = saturates};
}

Tensor weightCodes(const Tensor& real, const WeightRules& rules, bool perChannel)
{
    // Kernels take one zero point for all channels.
    if (!rules.isSymmetric && !perChannel)
        return store(real, storageCovering(extremesOf(real), rules.type, Symmetry::Asymmetric), Ties::AwayFromZero);

    const double highest =
        rules.hasSevenBits ? highestOfSevenBits : static_cast<double>(codeRangeOf(rules.type).highest);
    const std::int64_t middle = isSignedInteger(rules.type) ? 0 : (codeRangeOf(rules.type).highest + 1) / 2;
    const double widest = extremesOf(real).reach();
    Quantization steps{.zeroPoints = {middle}, .axis = perChannel ? rules.channelAxis : 0};
    for (const double own : perChannel ? channelReaches(real, rules.channelAxis) : std::vector{widest}) {
        // Any scale holds a channel of zeros, but the steps of its bias follow from it.
        const double reach = own > 0 ? own : widest > 0 ? widest : 1;
        const double scale = std::max<double>(reach / (highest - static_cast<double>(middle)), smallestScale);
        steps.scales.push_back(
            static_cast<float>(rules.hasPowersOfTwo ? std::exp2(std::ceil(std::log2(scale))) : scale));
    }
    steps.spreadZeroPoint();
    return quantize(real, rules.type, std::make_shared<const Quantization>(std::move(steps)), Ties::AwayFromZero);
}

} // namespace layerscope
