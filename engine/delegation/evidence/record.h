#pragma once

#include "engine/delegation/partitioner.h"
#include "model/base/error.h"

#include <optional>
#include <string_view>

/// What the readers of evidence share. Each returns nothing if the evidence is not of its kind, and throws, naming
/// the mismatch, if it is from another model.
namespace layerscope::evidence {

using Lines = std::vector<std::string>;

std::optional<Delegation> readInterpreterDump(const Model& model, const Lines& lines);
std::optional<Delegation> readDelegateLog(const Model& model, const Lines& lines);
std::optional<Delegation> readVelaLog(const Model& model, const Lines& lines);
std::optional<Delegation> readEdgeTpuLog(const Model& model, const Lines& lines);
std::optional<Delegation> readOnnxRuntimeLog(const Model& model, const Lines& lines);
std::optional<Delegation> readTidlLog(const Model& model, const Lines& lines);
std::optional<Delegation> readTidlArtifacts(const Model& model, const Path& folder);
/// A capture's delegation.json, or ONNX Runtime's profile or assignment.
std::optional<Delegation> readJsonRecord(const Model& model, std::string_view bytes);
Delegation readCompiledModel(const Model& original, const Model& compiled);

/// A text file's lines, without colour codes and trailing space.
Lines linesOf(std::string_view bytes);

void requireFormat(const Model& model, const ModelFormat* format);
/// These two hold what the evidence says against the graph.
void requireNodeCount(const Graph& graph, std::int64_t count);
void requireOperator(const Graph& graph, int node, std::string_view op);

/// A record that places nothing yet.
Delegation emptyRecord(const Model& model, std::string source);

/// The same verdict for each node.
std::vector<Verdict> verdictsFor(const Graph& graph, Cause cause);
Verdict unexplained();
Verdict unplaced(std::string_view why);

/// For evidence that says where nodes ran but not how they were grouped: the runtime's own algorithm groups them.
GraphDelegation regroup(const Model& model, int graph, const std::string& delegateName, std::vector<Verdict> verdicts,
                        PartitionLimits limits = {});
inline constexpr std::string_view regroupedNote =
    "The evidence does not say how the delegated nodes were grouped; the partitions are derived from the graph.";

/// The nodes that compute `outputs` from `inputs` and are not yet taken. Marks them as taken.
std::vector<int> takeNodesBetween(const Graph& graph, const std::vector<int>& inputs, const std::vector<int>& outputs,
                                  std::vector<bool>& isTaken);
/// Finds the nodes of kernels that are known only by their boundary tensors, in the order that they were made.
GraphDelegation fromBoundaries(const Graph& graph, std::vector<Partition> kernels);

std::vector<int> nodesOfOperator(const Graph& graph, std::string_view op);
/// The ONNX node's name or else, as for TFLite, its first output's.
std::string_view nameOfNode(const Graph& graph, int node);

} // namespace layerscope::evidence
