#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace layerscope {

enum class Provenance : std::uint8_t { Predicted, Recorded };

/// Nodes that one delegate kernel replaces. They need not be connected.
struct Partition {
    /// The kernel's index, numbered on from the graph's own nodes.
    int delegateNode = 0;
    std::string delegateName;
    std::vector<int> nodes;
    /// Boundary tensors, sorted. The inputs include constants.
    std::vector<int> inputs;
    std::vector<int> outputs;
};

/// As TFLite's SubgraphDelegationMetadata: the vectors start with the graph's own nodes, then the delegate nodes.
struct GraphDelegation {
    bool hasDelegateApplied = false;
    std::vector<bool> isNodeDelegated;
    std::vector<int> replacedByNode;
    /// Why a node stays on the CPU; empty for the others.
    std::vector<std::string> reasons;
    /// For each of the graph's own nodes, an index into `partitions`, or -1.
    std::vector<int> partitionOfNode;
    std::vector<Partition> partitions;
    std::vector<int> executionPlan;
};

struct Delegation {
    Provenance provenance = Provenance::Predicted;
    /// The target's title, or what the evidence was.
    std::string source;
    /// One for each of the model's graphs.
    std::vector<GraphDelegation> graphs;
};

} // namespace layerscope
