#include "engine/delegation/listing.h"

#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace layerscope {
namespace {

void listGraph(const Model& model, int graph, const GraphDelegation& placed, DelegationListing& listing)
{
    for (int index = 0; index < std::ssize(placed.partitions); ++index) {
        const Partition& partition = placed.partitions[index];
        const PartitionCost cost = costOf(model.graphs[graph], partition);
        listing.partitions.push_back(
            {.label = graph == 0 ? fmt::format("P{}", index + 1) : fmt::format("{}:P{}", graph, index + 1),
             .index = index,
             .firstNode = {graph, partition.nodes.empty() ? noIndex : partition.nodes.front()},
             .nodeCount = std::ssize(partition.nodes),
             .nodes = rangesText(partition.nodes),
             .kernel = fmt::format("node {}, {}", partition.delegateNode, partition.delegateName),
             .cost = cost,
             .bytesIn = cost.hasOpenShapes ? "?" : bytesText(cost.bytesIn),
             .bytesOut = cost.hasOpenShapes ? "?" : bytesText(cost.bytesOut)});
    }
    const std::int64_t unplaced = std::ranges::count(placed.causes, Cause::Unknown);
    if (graph > 0 && unplaced > 1 && unplaced == std::ssize(placed.causes)) {
        listing.cpuNodes.push_back(
            {{graph, 0}, fmt::format("All {} nodes of graph {}", unplaced, graph), placed.reasons[0]});
        return;
    }
    for (int node = 0; node < std::ssize(placed.causes); ++node) {
        if (!placed.isNodeDelegated[node])
            listing.cpuNodes.push_back({{graph, node}, nodeLabel(model, {graph, node}), placed.reasons[node]});
    }
}

} // namespace

DelegationListing listDelegation(const Model& model, const Delegation& delegation)
{
    DelegationListing listing{.heading = fmt::format("{}, {}", delegation.source, nameOf(delegation.provenance)),
                              .summary = summarize(model, delegation),
                              .comparedWith = delegation.comparedWith,
                              .notes = delegation.notes};
    for (int graph = 0; graph < std::ssize(delegation.graphs); ++graph)
        listGraph(model, graph, delegation.graphs[graph], listing);
    if (std::ranges::any_of(listing.partitions, [](const PartitionRow& row) { return row.cost.hasOpenShapes; }))
        listing.notes.emplace_back(
            "Some shapes are not known, so the MACs and bytes leave them out. An input may settle them.");
    for (const Blocker& blocker : delegation.blockers) {
        const NodeId node{blocker.graph, blocker.nodes.front()};
        listing.blockers.push_back(
            {node, blockerLabel(model, blocker),
             fmt::format("{} Delegating it would give {}.", reasonSentence(delegation, blocker), gainText(blocker))});
    }
    for (const Disagreement& disagreement : delegation.disagreements) {
        const NodeId node{disagreement.graph, disagreement.node};
        listing.disagreements.push_back({node, nodeLabel(model, node), disagreementText(disagreement)});
    }
    return listing;
}

TextRows targetTable(std::span<const TargetOutcome> outcomes)
{
    TextRows rows{{"Predicted for", "Nodes", "MACs", "Partitions", "Crossing", "First blocker"}};
    for (const TargetOutcome& outcome : outcomes) {
        const DelegationSummary& summary = outcome.summary;
        rows.push_back({outcome.title, fmt::format("{} of {}", summary.delegatedNodes, summary.nodes),
                        shareText(summary.delegatedMacs, summary.macs), std::to_string(summary.partitions),
                        bytesText(summary.boundaryBytes), outcome.topBlocker});
    }
    return rows;
}

} // namespace layerscope
