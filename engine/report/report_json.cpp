#include "engine/delegation/delegation_json.h"
#include "engine/memory/memory_use.h"
#include "engine/report/comparison_json.h"
#include "engine/report/report_data.h"

#include <nlohmann/json.hpp>

namespace layerscope {
namespace {

Json nodesJson(const Graph& graph)
{
    Json nodes = Json::array();
    for (const Node& node : graph.nodes) {
        const bool hasOutput = !node.outputs.empty() && node.outputs[0] != noIndex;
        nodes.push_back({{"op", node.op}, {"tensor", hasOutput ? graph.tensors[node.outputs[0]].name : ""}});
    }
    return nodes;
}

Json repeatJson(const ReportData& data)
{
    Json files = Json::array();
    for (const ReportFile& file : data.files)
        files.push_back({{"role", file.role}, {"name", file.name}, {"bytes", file.bytes}, {"sha256", file.sha256}});
    return {{"files", std::move(files)},
            {"remarks", data.remarks},
            {"arithmetic", data.arithmetic},
            {"command", data.commandLine}};
}

/// The figures of one input are its answer.
void hideAnswers(const ReportData& data, Json& task)
{
    if (!data.shows("answers"))
        task = Json();
    if (task.is_null() || data.showsInputs())
        return;
    task.erase("changed");
    if (data.comparison->task.outcomes.size() == 1) {
        task["classes"] = task["confusion"] = Json::array();
        task.erase("boxes");
    }
}

} // namespace

Json reportJson(const ReportData& data)
{
    Json document{{"format", reportFormat},     {"kind", reportKind},
                  {"version", data.version},    {"model", pathText(data.model->path.filename())},
                  {"verdict", verdictOf(data)}, {"omitted", data.omitted}};
    Json comparison = data.comparison ? comparisonJson(*data.model, *data.comparison) : Json();
    document["findings"] = findingsJson(data.shows("findings") ? data.findings : Findings());
    if (data.comparison && !data.comparison->whatIfs.empty())
        document["errors_before"] =
            findingsJson(data.before && data.shows("findings") ? data.before->findings : Findings());
    document["layers"] = data.hasFigures() && data.shows("layers") ? comparison["layers"] : Json::array();
    document["preprocessing"] = data.comparison ? comparison["preprocessing"] : Json::array();
    if (comparison.is_object()) {
        comparison.erase("layers");
        comparison.erase("findings");
        hideAnswers(data, comparison["task"]);
        hideAnswers(data, comparison["task_before"]);
    }
    document["comparison"] = std::move(comparison);
    document["nodes"] = data.shows("layers") ? nodesJson(data.model->main()) : Json::array();
    document["delegation"] =
        data.delegation && data.shows("delegation") ? delegationJson(*data.model, *data.delegation) : Json();
    document["memory"] = data.memory ? memoryJson(*data.memory) : Json();
    document["notes"] = Json::array();
    for (const LayerNote& note : data.notes)
        document["notes"].push_back({{"graph", note.node.graph}, {"node", note.node.node}, {"text", note.text}});
    document["baseline"] = data.changes ? baselineJson(*data.changes) : Json();
    document["repeat"] = data.shows("repeat") ? repeatJson(data) : Json();
    return document;
}

} // namespace layerscope
