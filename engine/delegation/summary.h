#pragma once

#include "engine/compare/finding.h"
#include "engine/delegation/delegation.h"
#include "model/graph/model.h"

#include <span>

namespace layerscope {

struct PartitionCost {
    std::int64_t macs = 0;
    /// What crosses the boundary on each run; weights do not.
    std::int64_t bytesIn = 0;
    std::int64_t bytesOut = 0;
    /// A boundary tensor's shape is not known, so the figures are lower bounds.
    bool hasOpenShapes = false;
};

struct DelegationSummary {
    std::int64_t nodes = 0;
    std::int64_t delegatedNodes = 0;
    /// Those that the evidence does not place.
    std::int64_t unknownNodes = 0;
    /// 0 if they are not known.
    std::int64_t macs = 0;
    std::int64_t delegatedMacs = 0;
    std::int64_t partitions = 0;
    std::int64_t boundaryBytes = 0;
};

PartitionCost costOf(const Graph& graph, const Partition& partition);
DelegationSummary summarize(const Graph& graph, const GraphDelegation& delegation);
/// Over all graphs, each counted once.
DelegationSummary summarize(const Model& model, const Delegation& delegation);

std::string_view nameOf(Provenance provenance);
std::string_view nameOf(Cause cause);
/// "18 of 20 nodes, 99.9 % of MACs, 2 partitions"
std::string summaryText(const DelegationSummary& summary);
/// "18.4 %", or "–" of nothing.
std::string shareText(std::int64_t part, std::int64_t whole);
/// "0-7, 9, 10", from sorted indices. A long list is cut.
std::string rangesText(std::span<const int> indices);
/// "#8 CONV_2D", with the graph unless it is the main one.
std::string nodeLabel(const Model& model, NodeId node);
/// "#8 CONV_2D (and 2 more, with PAD)"
std::string blockerLabel(const Model& model, const Blocker& blocker);
/// The reason of its first node, with a full stop.
std::string reasonSentence(const Delegation& delegation, const Blocker& blocker);
/// "+5 nodes, +1.2 M MACs, 1 partition fewer, 800 B less at boundaries"
std::string gainText(const Blocker& blocker);
std::string disagreementText(const Disagreement& disagreement);

/// The blockers that gain the most, and whether the record departs from the prediction.
Findings delegationFindings(const Model& model, const Delegation& delegation);

} // namespace layerscope
