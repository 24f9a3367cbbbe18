#include "engine/repair/left_alone.h"

#include "engine/diagnose/thresholds.h"
#include "engine/precision/change.h"
#include "engine/repair/remedies/remedies.h"
#include "engine/tensors/error_sums.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace layerscope {
namespace {

bool hasWeights(const Edits& edits, const Node& node)
{
    const auto isWeight = [&](int tensor) { return tensor != noIndex && edits.isFixed[tensor]; };
    return node.facts.isProduct() ? isWeight(node.input(node.facts.weights))
                                  : node.facts.kind == OpKind::Recurrent || node.facts.kind == OpKind::OtherWeighted;
}

void addWeights(std::vector<std::string>& notes, const Survey& survey)
{
    const Edits& edits = survey.shipped;
    std::map<std::string, std::vector<NodeId>> byReason;
    for (const int node : edits.graph().order) {
        if (survey.products.contains(node) || !hasWeights(edits, edits.graph().nodes[node]))
            continue;
        const NodeId id = edits.inlining->nodeIds[node];
        byReason[id.graph != 0 ? "it is in a subgraph" : weightRules(edits, node).fixedBecause].push_back(id);
    }
    for (const auto& [reason, nodes] : byReason) {
        notes.push_back(fmt::format("{}{} was not rewritten, because {}.", nodes.size() > 1 ? "Each of " : "",
                                    nodesText(nodes), reason.empty() ? "its weights are no constants" : reason));
    }
}

/// Weights that one scale serves badly, where the format's rules kept the repair from giving them more.
void addSharedScales(std::vector<std::string>& notes, const Survey& survey)
{
    const auto count = std::ranges::count_if(survey.products, [&](const auto& entry) {
        const auto& [node, product] = entry;
        return product.isOriginal && !weightRules(survey.shipped, node).mayBePerChannel &&
               errorBetween(product.real.values, realValues(product.stored.values)).sqnrDb() <
                   thresholds::mereRoundingDb;
    });
    if (count > 0) {
        notes.push_back(fmt::format(
            "One scale is coarse for the weights of {}, but not every runtime takes one for each channel there; ONNX "
            "needs opset 13 for that. If yours does, try per-channel weights in a comparison and save the result.",
            plural(count, "layer")));
    }
}

} // namespace

std::vector<std::string> whatIsLeftAlone(const Survey& survey, bool keepsIoScales)
{
    std::vector<std::string> notes;
    if (survey.hasState) {
        notes.emplace_back("The model remembers earlier runs, and each input was run from a fresh state. So no range "
                           "was narrowed, and nothing else was fitted to the inputs.");
    }
    addWeights(notes, survey);
    addSharedScales(notes, survey);
    const Graph& graph = survey.shipped.shadow->main();
    for (const ScaleGroup& group : survey.scaleGroups) {
        const bool isKept = keepsIoScales && isIntegerEnd(survey, group);
        const int producer = graph.tensors[group.tensors.front()].producer;
        const bool isMeant =
            producer != noIndex && graph.nodes[survey.shipped.inlining->layers.of(producer).node].facts.hasFixedRange;
        if ((isKept || !group.pinnedBecause.empty()) && !isMeant && isMisfit(survey, group)) {
            notes.push_back(
                fmt::format("The range of \"{}\" fits its values badly, and was left as it was: {}.",
                            tensorLabel(graph, group.tensors.front()),
                            group.pinnedBecause.empty() ? "--keep-io-scales was given" : group.pinnedBecause));
        }
    }
    return notes;
}

} // namespace layerscope
