#include "engine/diagnose/diagnoses.h"
#include "engine/precision/roles.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace layerscope {
namespace {

/// 255 × 129 is more than a signed 16-bit sum holds.
constexpr int largestSafePair = 128;

/// Which weights a kernel pairs depends on how it packs them, so this asks whether two as large as the largest could.
bool canSaturate(const Weights& stored)
{
    if (stored.values.type() != ElementType::Int8)
        return false;
    return 2 * extremesOf(convert(stored.values, ElementType::Float32)).reach() > largestSafePair;
}

} // namespace

Findings checkPairSaturation(const Measurements& measurements, const Progress& /*progress*/)
{
    const ComparisonPlan& plan = measurements.plan;

    std::vector<int> nodes;
    for (const Layer& layer : plan.layers.all) {
        const std::optional<Weights> stored = measurements.storedWeightsOf(layer.node);
        const Node& node = plan.subject.shadow->main().nodes[layer.node];
        const int data = node.input(node.facts.data);
        if (stored && data != noIndex &&
            plan.subject.storage[codesBehind(plan.graph(), data)].type == ElementType::UInt8 && canSaturate(*stored))
            nodes.push_back(layer.node);
    }
    if (nodes.empty())
        return {};
    return {{.severity = Severity::Warning,
             .kind = "pair-saturation",
             .node = nodes.front(),
             .title = fmt::format("{} may saturate on x86 without VNNI", plural(std::ssize(nodes), "layer")),
             .message = fmt::format("From {} on, uint8 values meet int8 weights that use all 8 bits. Such processors "
                                    "add each pair of products in 16 bits, which holds only half of 2 × 255 × 127.",
                                    plan.numberOf(nodes.front())),
             .remedy = "Quantize the weights to 7 bits (reduce_range in ONNX Runtime), or make them uint8 too.",
             .others = plan.whatIf(Change::Float, {nodes.begin() + 1, nodes.end()}).nodes}};
}

} // namespace layerscope
