#pragma once

#include "engine/delegation/summary.h"

namespace layerscope {

struct PartitionRow {
    /// "P1", with the graph unless it is the main one.
    std::string label;
    /// Among its graph's partitions.
    int index = 0;
    NodeId firstNode;
    std::int64_t nodeCount = 0;
    /// "0-7, 9"
    std::string nodes;
    /// "node 20, TfLiteXNNPackDelegate"
    std::string kernel;
    PartitionCost cost;
    /// "18 KiB", or "?" if a shape is not known.
    std::string bytesIn;
    std::string bytesOut;
};

/// Something to say about a node.
struct NodeRemark {
    NodeId node;
    std::string title;
    std::string text;
};

/// A delegation in words and figures, as the window, the command and reports show it.
struct DelegationListing {
    /// "XNNPACK, predicted"
    std::string heading;
    DelegationSummary summary;
    std::vector<PartitionRow> partitions;
    std::vector<NodeRemark> blockers;
    /// With those that the evidence does not place.
    std::vector<NodeRemark> cpuNodes;
    std::string comparedWith;
    std::vector<NodeRemark> disagreements;
    std::vector<std::string> notes;
};

/// One line of the table that compares all targets.
struct TargetOutcome {
    /// As `--target` takes it.
    std::string name;
    std::string title;
    std::string release;
    DelegationSummary summary;
    /// Empty if nothing is refused.
    std::string topBlocker;
};

DelegationListing listDelegation(const Model& model, const Delegation& delegation);

using TextRows = std::vector<std::vector<std::string>>;

/// With a row of headings first.
TextRows targetTable(std::span<const TargetOutcome> outcomes);

} // namespace layerscope
