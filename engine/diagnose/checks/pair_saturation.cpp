#include "engine/diagnose/diagnoses.h"
#include "engine/operators/pitfalls.h"
#include "engine/precision/roles.h"
#include "engine/tensors/error_sums.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace layerscope {
namespace {

/// 255 × 129 is more than a signed 16-bit sum holds.
constexpr int largestSafePair = 128;

/// Which weights a kernel pairs depends on how it packs them, so this asks whether two as large as the largest could.
bool canSaturate(const Graph& graph, int node, const Weights& stored)
{
    const auto isLarge = [](int code) { return 2 * std::abs(code) > largestSafePair; };
    return stored.values.type() == ElementType::Int8 && sumsInPairs(graph, graph.nodes[node], stored.values.shape()) &&
           std::ranges::any_of(stored.values.values<std::int8_t>(), isLarge);
}

/// The products that have such weights, and whose data is in codes of this type, or of any.
std::vector<int> exposedLayers(const Measurements& measurements, std::optional<ElementType> type)
{
    const ComparisonPlan& plan = measurements.plan;
    std::vector<int> nodes;
    for (const Layer& layer : plan.layers.all) {
        const Node& node = plan.subject.shadow->main().nodes[layer.node];
        const int data = node.input(node.facts.data);
        if (data == noIndex || (type && plan.subject.storage[codesBehind(plan.graph(), data)].type != type))
            continue;
        if (const std::optional<Weights> stored = measurements.storedWeightsOf(layer.node);
            stored && canSaturate(plan.graph(), layer.node, *stored))
            nodes.push_back(layer.node);
    }
    return nodes;
}

Finding saturationFinding(const ComparisonPlan& plan, const std::vector<int>& nodes, Severity severity,
                          std::string_view values)
{
    const bool isCounted = plan.subject.execution.arithmetic.saturatePairs;
    return {.severity = severity,
            .kind = "pair-saturation",
            .node = nodes.front(),
            .title = fmt::format("{} may saturate on x86 without VNNI", plural(std::ssize(nodes), "layer")),
            .message =
                fmt::format("From {} on, {} meet int8 weights that use all 8 bits. Such processors add each "
                            "pair of products in 16 bits, which holds only half of 2 × 255 × 127. The engine's "
                            "figures include that{}.",
                            plan.numberOf(nodes.front()), values, isCounted ? "" : " only with --saturate-pairs"),
            .remedy = "For such a processor, quantize the weights to 7 bits (reduce_range in ONNX Runtime). A repair "
                      "with --saturate-pairs does so.",
            .others = plan.whatIf(Change::Float, {nodes.begin() + 1, nodes.end()}).nodes};
}

} // namespace

/// A layer's own error is measured in float, where nothing saturates, so the whole model is tried with exact sums.
Findings checkLossToSaturation(const Measurements& measurements, const Progress& progress)
{
    Edits exact = measurements.plan.subject;
    if (!std::exchange(exact.execution.arithmetic.saturatePairs, false) || !measurements.answers.isWorse())
        return {};
    const std::vector<int> nodes = exposedLayers(measurements, std::nullopt);
    if (nodes.empty())
        return {};
    const TrialSet trials = measurements.keptTrialSet(progress);
    const TaskFigures after = trials.with(exact);
    if (!(after.distance < trials.before().distance / 2))
        return {};
    Finding finding = saturationFinding(measurements.plan, nodes, Severity::Error, "8-bit values");
    finding.title = "Sums that saturate on x86 without VNNI cost the model its answers";
    if (const std::optional<double> before = trials.before().outputDb; before && after.outputDb) {
        finding.message += fmt::format(" On {} of the inputs, exact sums lift the output from {} to {}.", trials.size(),
                                       decibelText(*before), decibelText(*after.outputDb));
    }
    finding.whatIf = measurements.plan.whatIf(Change::Float, nodes);
    return {finding};
}

Findings checkPairSaturation(const Measurements& measurements, const Progress& /*progress*/)
{
    const std::vector<int> nodes = exposedLayers(measurements, ElementType::UInt8);
    if (nodes.empty())
        return {};
    return {saturationFinding(measurements.plan, nodes, Severity::Warning, "uint8 values")};
}

/// Only a note: signed codes are the usual form for Arm and for accelerators, where nothing is wrong with them.
Findings checkShiftedPairSaturation(const Measurements& measurements, const Progress& /*progress*/)
{
    const ComparisonPlan& plan = measurements.plan;
    const std::string_view runtime = runtimeThatShiftsToUnsigned(plan.subject.shadow->format);
    if (runtime.empty())
        return {};
    const std::vector<int> nodes = exposedLayers(measurements, ElementType::Int8);
    if (nodes.empty())
        return {};
    return {
        saturationFinding(plan, nodes, Severity::Note, fmt::format("values that {} shifts to uint8 on x86", runtime))};
}

} // namespace layerscope
