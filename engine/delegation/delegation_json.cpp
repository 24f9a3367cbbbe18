#include "engine/delegation/delegation_json.h"

#include "engine/delegation/node_times.h"
#include <nlohmann/json.hpp>

namespace layerscope {
namespace {

Json partitionJson(const Graph& graph, const Partition& partition)
{
    const PartitionCost cost = costOf(graph, partition);
    return {{"node", partition.delegateNode}, {"delegate", partition.delegateName}, {"nodes", partition.nodes},
            {"inputs", partition.inputs},     {"outputs", partition.outputs},       {"macs", cost.macs},
            {"bytes_in", cost.bytesIn},       {"bytes_out", cost.bytesOut}};
}

Json graphJson(const Graph& graph, const GraphDelegation& placed)
{
    Json entry{{"has_delegate_applied", placed.hasDelegateApplied},
               {"is_node_delegated", placed.isNodeDelegated},
               {"replaced_by_node", placed.replacedByNode},
               {"reasons", placed.reasons},
               {"causes", Json::array()},
               {"partitions", Json::array()},
               {"execution_plan", placed.executionPlan}};
    for (const Cause cause : placed.causes)
        entry["causes"].push_back(nameOf(cause));
    for (const Partition& partition : placed.partitions)
        entry["partitions"].push_back(partitionJson(graph, partition));
    return entry;
}

Json timesJson(const NodeTimes& times)
{
    Json entry{{"source", times.label()},
               {"is_measured", times.isMeasured},
               {"nodes", Json::array()},
               {"other_kernels", Json::array()}};
    for (const auto& [id, milliseconds] : times.milliseconds)
        entry["nodes"].push_back({{"graph", id.graph}, {"node", id.node}, {"milliseconds", milliseconds}});
    for (const auto& [name, milliseconds] : times.otherKernels)
        entry["other_kernels"].push_back({{"name", name}, {"milliseconds", milliseconds}});
    return entry;
}

} // namespace

Json delegationJson(const Model& model, const Delegation& delegation)
{
    Json document{{"provenance", nameOf(delegation.provenance)},
                  {"source", delegation.source},
                  {"notes", delegation.notes},
                  {"summary", summaryJson(summarize(model, delegation))},
                  {"graphs", Json::array()},
                  {"blockers", Json::array()},
                  {"compared_with", delegation.comparedWith.empty() ? Json() : Json(delegation.comparedWith)},
                  {"disagreements", Json::array()}};
    for (std::size_t graph = 0; graph < delegation.graphs.size(); ++graph)
        document["graphs"].push_back(graphJson(model.graphs[graph], delegation.graphs[graph]));
    for (const Blocker& blocker : delegation.blockers)
        document["blockers"].push_back({{"graph", blocker.graph},
                                        {"nodes", blocker.nodes},
                                        {"nodes_gained", blocker.nodesGained},
                                        {"macs_gained", blocker.macsGained},
                                        {"partitions_saved", blocker.partitionsSaved},
                                        {"boundary_bytes_saved", blocker.boundaryBytesSaved}});
    for (const Disagreement& disagreement : delegation.disagreements)
        document["disagreements"].push_back({{"graph", disagreement.graph},
                                             {"node", disagreement.node},
                                             {"is_recorded_delegated", disagreement.isRecordedDelegated},
                                             {"predicted_reason", disagreement.predictedReason}});
    document["times"] = delegation.times ? timesJson(*delegation.times) : Json();
    return document;
}

Json summaryJson(const DelegationSummary& summary)
{
    return {{"nodes", summary.nodes},
            {"delegated_nodes", summary.delegatedNodes},
            {"unplaced_nodes", summary.unknownNodes},
            {"macs", summary.macs},
            {"delegated_macs", summary.delegatedMacs},
            {"partitions", summary.partitions},
            {"boundary_bytes", summary.boundaryBytes}};
}

Json targetsJson(std::span<const TargetOutcome> outcomes)
{
    Json list = Json::array();
    for (const TargetOutcome& outcome : outcomes)
        list.push_back({{"name", outcome.name},
                        {"title", outcome.title},
                        {"release", outcome.release},
                        {"summary", summaryJson(outcome.summary)},
                        {"first_blocker", outcome.topBlocker}});
    return list;
}

} // namespace layerscope
