#include "engine/diagnose/diagnoses.h"
#include "engine/precision/roles.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace layerscope {
namespace {

constexpr int longestGap = 8;

int dataOf(const Node& node)
{
    return node.input(node.facts.data);
}

/// The nearest tensor at or before this one that has a partner; `noIndex` if there is none.
int pairedBefore(const ComparisonPlan& plan, int tensor)
{
    const Graph& graph = plan.subject.shadow->main();
    for (int hops = 0; hops < longestGap && tensor != noIndex && !plan.isPaired(tensor); ++hops) {
        const int producer = graph.tensors[tensor].producer;
        tensor = producer == noIndex ? noIndex : dataOf(graph.nodes[producer]);
    }
    return tensor != noIndex && plan.isPaired(tensor) ? tensor : noIndex;
}

/// The twin's nodes from one of its tensors back to another, the last first. Empty if no short way leads there.
std::vector<const Node*> nodesBetween(const Graph& twin, int from, int to)
{
    std::vector<const Node*> nodes;
    while (to != from && to != noIndex && twin.tensors[to].producer != noIndex && nodes.size() < longestGap) {
        nodes.push_back(&twin.nodes[twin.tensors[to].producer]);
        to = dataOf(*nodes.back());
    }
    return to == from ? nodes : std::vector<const Node*>();
}

/// A quantizer may leave a Relu to the range, which then starts at zero.
bool isStoodInFor(const ComparisonPlan& plan, const Node& activation, int tensor)
{
    return roleOf(activation) == Role::Clamps && plan.subject.storage[tensor].range().lowest >= 0;
}

Finding missing(const SuspectLayer& blamed, const std::string& name, int after)
{
    const ComparisonPlan& plan = blamed.measurements.plan;
    Finding finding = blamed.finding("mismatch", BestView::Histogram, Change::Float);
    finding.severity = Severity::Warning;
    finding.node = plan.layers.of(plan.graph().tensors[after].producer).node;
    finding.tensor = after;
    finding.title = fmt::format("The reference has a {} after {}, and this model has none", printable(name),
                                plan.numberOf(finding.node));
    finding.message = fmt::format("Nor does its range, {}, do that work. The difference shows in {}.",
                                  intervalText(plan.subject.storage[after].range()), blamed.number());
    finding.remedy = "Convert again so that the operator stays. A quantizer may drop a Relu only where the range "
                     "starts at zero, which a symmetric one does not.";
    return finding;
}

} // namespace

std::optional<Finding> explainMissingOperator(const SuspectLayer& blamed)
{
    const ComparisonPlan& plan = blamed.measurements.plan;
    const RowTally& tally = blamed.tally;
    const Node& own = plan.subject.shadow->main().nodes[blamed.node];
    const auto& partners = plan.pairing.partners;
    if (!partners.contains(blamed.measured) || tally.weightNoise <= tally.clippingNoise + tally.roundingNoise)
        return {};
    const int source = pairedBefore(plan, dataOf(own));
    if (source == noIndex || plan.graph().tensors[source].producer == noIndex)
        return {};

    // What lies between the two paired tensors in the model is no gap.
    const std::vector<const Node*> present = nodesBetween(plan.subject.shadow->main(), source, blamed.measured);
    int after = blamed.measured;
    for (const Node* node :
         nodesBetween(plan.reference.shadow->main(), partners.at(source).tensor, partners.at(blamed.measured).tensor)) {
        const OpKind kind = node->facts.kind;
        const bool isPresent =
            std::ranges::any_of(present, [&](const Node* other) { return familyOf(*other) == familyOf(*node); });
        const bool isFused =
            kind == OpKind::Clamp && after == blamed.measured && !own.facts.activation.fusedName.empty();
        if (kind >= OpKind::Clamp && kind <= OpKind::Activation && !isPresent && !isFused &&
            !isStoodInFor(plan, *node, after))
            return missing(blamed, node->op, after);
        if (familyOf(*node) != familyOf(own))
            continue;
        const ActivationFacts& fused = node->facts.activation;
        if (fused.lowest == 0 && own.facts.activation.fusedName.empty() && blamed.storage.range().lowest < 0)
            return missing(blamed, fused.fusedName, blamed.measured);
        after = source;
    }
    return {};
}

} // namespace layerscope
