#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace layerscope {

struct CompilerEstimates;
struct NodeTimes;

enum class Provenance : std::uint8_t { Predicted, Recorded };

/// Why a node is not delegated.
enum class Cause : std::uint8_t {
    None,
    Unsupported,
    /// Supported, but its partition fell to a limit.
    Dropped,
    /// Supported, but held back by another node's refusal.
    Stranded,
    Denied,
    /// Recorded on the CPU, without a reason.
    Unexplained,
    /// The evidence does not say where it ran.
    Unknown,
};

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
    /// For each of the graph's own nodes.
    std::vector<Cause> causes;
};

/// Nodes of one operator that are refused for one rule, and what the delegate would gain if they were not.
struct Blocker {
    int graph = 0;
    std::vector<int> nodes;
    std::int64_t nodesGained = 0;
    std::int64_t macsGained = 0;
    /// These two are negative if the nodes would make a partition of their own.
    std::int64_t partitionsSaved = 0;
    std::int64_t boundaryBytesSaved = 0;
};

/// A node that the record places otherwise than the prediction.
struct Disagreement {
    int graph = 0;
    int node = 0;
    bool isRecordedDelegated = false;
    /// Why the prediction kept it on the CPU, if it did.
    std::string predictedReason;
};

struct Delegation {
    Provenance provenance = Provenance::Predicted;
    /// The target's title, or what the evidence was.
    std::string source;
    /// One for each of the model's graphs.
    std::vector<GraphDelegation> graphs;
    /// What was assumed, inferred or could not be placed.
    std::vector<std::string> notes;
    /// The partitions are compiled nodes, so the operators and MACs inside them are not known.
    bool isOpaque = false;
    /// The greatest gain first.
    std::vector<Blocker> blockers;
    /// The prediction that a record was held against, or empty.
    std::string comparedWith;
    std::vector<Disagreement> disagreements;
    /// Null unless the evidence has times.
    std::shared_ptr<const NodeTimes> times;
    /// What the compiler expects the model to cost; null unless the evidence says.
    std::shared_ptr<const CompilerEstimates> estimates;
};

} // namespace layerscope
