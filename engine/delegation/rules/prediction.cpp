#include "engine/delegation/rules/prediction.h"

#include "engine/delegation/rules/blockers.h"
#include "engine/delegation/summary.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

namespace layerscope {
namespace {

Offer offerOf(const Profile& target, const Model& model, int graph, const NodeChoices& choices, bool isFirst)
{
    Offer offer = judge(target, model, graph);
    for (const NodeId node : choices.allowed) {
        if (isFirst && node.graph == graph)
            offer.verdicts[node.node] = {};
    }
    for (const NodeId node : choices.denied) {
        if (node.graph == graph)
            offer.verdicts[node.node] = {Cause::Denied, "denied by the user", "denied"};
    }
    return offer;
}

void sortByGain(std::vector<Blocker>& blockers)
{
    std::ranges::stable_sort(blockers, std::greater{}, [](const Blocker& blocker) {
        const std::int64_t othersFreed = blocker.nodesGained - std::ssize(blocker.nodes);
        return std::tuple(blocker.macsGained, blocker.partitionsSaved, othersFreed, blocker.boundaryBytesSaved);
    });
}

/// The offer that would lead to the record: what was dropped or stranded is supported, under a limit.
Offer offerBehind(const GraphDelegation& record)
{
    Offer offer;
    for (std::size_t node = 0; node < record.causes.size(); ++node) {
        const Cause cause = record.causes[node];
        if (cause == Cause::Dropped || cause == Cause::Stranded) {
            offer.limits = {.maxPartitions = static_cast<int>(record.partitions.size()),
                            .keepsFirst = cause == Cause::Stranded};
            offer.verdicts.emplace_back();
        } else {
            offer.verdicts.push_back({.cause = cause, .rule = record.reasons[node]});
        }
    }
    return offer;
}

std::string denyListItem(const Model& model, NodeId id, std::string_view kind)
{
    const Graph& graph = model.graphs[id.graph];
    const Node& node = graph.nodes[id.node];
    if (kind == "index")
        return id.graph == 0 ? std::to_string(id.node) : fmt::format("{}:{}", id.graph, id.node);
    if (kind == "operator")
        return node.op;
    if (kind == "name" && !node.name.empty())
        return node.name;
    const std::vector<int>& tensors = kind == "name" ? node.outputs : node.inputs;
    const auto named = std::ranges::find_if(tensors, [&](int tensor) {
        return tensor != noIndex && !graph.tensors[tensor].name.empty() &&
               (kind == "name" || !graph.tensors[tensor].constant);
    });
    require(named != tensors.end(), "{} has no name to deny it by", nodeLabel(model, id));
    return graph.tensors[*named].name;
}

} // namespace

Delegation predict(const Model& model, std::span<const Profile> targets, const NodeChoices& choices,
                   const Progress& progress)
{
    Delegation delegation{.provenance = Provenance::Predicted};
    for (const Profile& target : targets) {
        delegation.source += (delegation.source.empty() ? "" : ", then ") + target.title;
        delegation.notes.push_back(fmt::format("Predicted from the rules of {}: {}.", target.title, target.release));
    }
    if (!choices.allowed.empty())
        delegation.notes.push_back(fmt::format("The user takes {} as supported, whatever the rules say.",
                                               plural(std::ssize(choices.allowed), "node")));
    for (int graph = 0; graph < std::ssize(model.graphs); ++graph) {
        std::vector<Offer> offers;
        for (const Profile& target : targets)
            offers.push_back(offerOf(target, model, graph, choices, offers.empty()));
        delegation.graphs.push_back(partition(model.graphs[graph], model.format, offers));
        addBlockers(model, graph, offers.front(), delegation.blockers, progress);
    }
    // What a later delegate takes has no reason to show, and is no longer on the CPU.
    std::erase_if(delegation.blockers, [&](const Blocker& blocker) {
        return delegation.graphs[blocker.graph].isNodeDelegated[blocker.nodes.front()];
    });
    sortByGain(delegation.blockers);
    return delegation;
}

void compareWithPrediction(Delegation& record, const Delegation& prediction)
{
    record.comparedWith = prediction.source;
    for (int graph = 0; graph < std::ssize(record.graphs); ++graph) {
        GraphDelegation& recorded = record.graphs[graph];
        const GraphDelegation& predicted = prediction.graphs[graph];
        for (int node = 0; node < std::ssize(recorded.causes); ++node) {
            const Cause cause = recorded.causes[node];
            const std::string& reason = predicted.reasons[node];
            if (cause != Cause::Unknown && recorded.isNodeDelegated[node] != predicted.isNodeDelegated[node])
                record.disagreements.push_back({graph, node, recorded.isNodeDelegated[node], reason});
            else if (cause == Cause::Unexplained)
                recorded.reasons[node] = fmt::format("no reason recorded; predicted: {}", reason);
        }
    }
}

void rankRecordedBlockers(const Model& model, Delegation& record, const Progress& progress)
{
    for (int graph = 0; graph < std::ssize(record.graphs); ++graph) {
        const GraphDelegation& recorded = record.graphs[graph];
        const bool isComplete = std::ranges::count(recorded.causes, Cause::Unknown) == 0;
        if (recorded.hasDelegateApplied && isComplete && !record.isOpaque)
            addBlockers(model, graph, offerBehind(recorded), record.blockers, progress);
    }
    sortByGain(record.blockers);
}

std::vector<std::string> denyListItems(const Model& model, const Profile& target, const std::set<NodeId>& denied)
{
    std::vector<std::string> items;
    for (const NodeId node : denied) {
        std::string item = denyListItem(model, node, target.denyList.item);
        require(item.find(',') == std::string::npos,
                "{} cannot be denied by \"{}\", because {} reads a comma as the end of a name; rename it in the model",
                nodeLabel(model, node), printable(item), target.title);
        if (std::ranges::count(items, item) == 0)
            items.push_back(std::move(item));
    }
    return items;
}

} // namespace layerscope
