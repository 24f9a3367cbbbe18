#include "views/report/report_data.h"

#include "engine/analysis/comparison_json.h"
#include "engine/delegation/delegation_json.h"
#include "model/base/text.h"
#include "model/graph/layers.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

constexpr ReportPart parts[] = {
    {"findings", "Findings"},
    {"graph", "Graph"},
    {"error", "Error per layer"},
    {"delegation", "Delegation"},
    {"layers", "Layers"},
    {"suspects", "Suspects"},
    {"notes", "Notes"},
    {"repeat", "How to repeat this"},
    {"values", "Tensor values: histograms, heat maps, scores"},
    {"names", "Names of tensors, nodes, classes and files"},
    {"model", "In a bundle: the whole model and its inputs"},
};

void placeRow(const GraphDelegation& delegation, LayerRow& row)
{
    const int partition = delegation.partitionOfNode[row.node];
    const bool isUnknown = row.node < std::ssize(delegation.causes) && delegation.causes[row.node] == Cause::Unknown;
    row.place = partition >= 0 ? fmt::format("P{}", partition + 1) : (isUnknown ? "?" : "CPU");
    row.reason = delegation.reasons[row.node];
}

/// A spreadsheet runs a cell that starts like a formula, even in quotes.
std::string csvText(std::string_view text)
{
    const std::string plain = printable(text);
    const std::string_view start = trimmed(plain).substr(0, 1);
    std::string cell = !start.empty() && std::string_view("=+-@").find(start) != std::string_view::npos ? "'" : "";
    for (const char c : plain)
        cell.append(c == '"' ? 2 : 1, c);
    return cell.find_first_of(",;\"") == std::string::npos ? cell : '"' + cell + '"';
}

std::string csvNumber(const std::optional<double>& value)
{
    if (!value)
        return "";
    const std::string text = fmt::format("{:.7g}", *value);
    return std::isfinite(*value) ? text : csvText(std::isnan(*value) ? "nan" : text);
}

void addCsvFigures(const std::optional<ErrorFigures>& figures, std::vector<std::string>& cells)
{
    for (const auto member : {&ErrorFigures::sqnrDb, &ErrorFigures::mse, &ErrorFigures::maxAbs, &ErrorFigures::cosine})
        cells.push_back(figures ? csvNumber(*figures.*member) : "");
}

std::vector<std::string> csvCells(const ReportData& data, const LayerRow& row)
{
    const Graph& graph = data.model->main();
    const TensorInfo none;
    const TensorInfo& stored = row.tensor == noIndex ? none : graph.tensors[row.measured];
    const bool hasScale = stored.quantization && stored.quantization->isPerTensor();
    std::vector<std::string> cells{std::to_string(row.node),
                                   csvText(graph.nodes[row.node].op),
                                   row.tensor == noIndex ? "" : csvText(graph.tensors[row.tensor].name),
                                   row.tensor == noIndex ? "" : std::to_string(row.tensor),
                                   std::string(nameOf(stored.type)),
                                   stored.shape ? fmt::format("[{}]", fmt::join(*stored.shape, " ")) : "",
                                   hasScale ? csvNumber(stored.quantization->scale()) : "",
                                   hasScale ? std::to_string(stored.quantization->zeroPoint()) : "",
                                   row.place,
                                   csvText(row.reason)};
    const LayerError unmeasured;
    const LayerError& error = row.error == nullptr ? unmeasured : *row.error;
    addCsvFigures(error.own, cells);
    addCsvFigures(error.total, cells);
    cells.push_back(csvNumber(error.clippedShare));
    cells.push_back(error.levels > 0 ? std::to_string(error.levelsUsed) : "");
    return cells;
}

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

} // namespace

std::span<const ReportPart> reportParts()
{
    return parts;
}

std::vector<LayerRow> layerRows(const ReportData& data)
{
    std::map<int, const LayerError*> errors;
    for (const LayerError& error :
         data.hasFigures() ? std::span(data.comparison->layers) : std::span<const LayerError>())
        errors[error.tensor] = &error;
    std::vector<LayerRow> rows;
    for (Layer& layer : groupIntoLayers(data.model->main()).all) {
        layer.outputs.resize(std::max<std::size_t>(layer.outputs.size(), 1));
        for (const LayerOutput& output : layer.outputs) {
            LayerRow& row =
                rows.emplace_back(LayerRow{layer.node, output.tensor, output.measured, errors[output.tensor]});
            if (data.delegation && data.shows("delegation"))
                placeRow(data.delegation->graphs[0], row);
        }
    }
    return rows;
}

std::string verdictOf(const ReportData& data)
{
    const auto count = [&](Severity severity) {
        return std::ranges::count(data.findings, severity, &Finding::severity);
    };
    if (count(Severity::Error) > 0)
        return data.findings.front().title;
    std::string verdict = "No layer does measured damage";
    if (data.comparison && data.comparison->failure)
        verdict = "Only part of the model could be run and measured";
    else if (!data.hasFigures())
        verdict = "Accuracy was not measured";
    return count(Severity::Warning) == 0 ? verdict
                                         : fmt::format("{}; {}", verdict, plural(count(Severity::Warning), "warning"));
}

Json reportJson(const ReportData& data)
{
    Json document{{"format", reportFormat},     {"kind", reportKind},
                  {"version", data.version},    {"model", data.model->path.filename().string()},
                  {"verdict", verdictOf(data)}, {"omitted", data.omitted}};
    Json comparison = data.comparison ? comparisonJson(*data.model, *data.comparison) : Json();
    document["findings"] = findingsJson(data.shows("findings") ? data.findings : Findings());
    document["layers"] = data.hasFigures() && data.shows("layers") ? comparison["layers"] : Json::array();
    if (comparison.is_object()) {
        comparison.erase("layers");
        comparison.erase("findings");
    }
    document["comparison"] = std::move(comparison);
    document["nodes"] = data.shows("layers") ? nodesJson(data.model->main()) : Json::array();
    document["delegation"] =
        data.delegation && data.shows("delegation") ? delegationJson(*data.model, *data.delegation) : Json();
    document["notes"] = Json::array();
    for (const LayerNote& note : data.notes)
        document["notes"].push_back({{"graph", note.node.graph}, {"node", note.node.node}, {"text", note.text}});
    document["baseline"] = data.changes ? baselineJson(*data.changes) : Json();
    document["repeat"] = data.shows("repeat") ? repeatJson(data) : Json();
    return document;
}

std::string reportCsv(const ReportData& data)
{
    std::string text =
        "node,op,tensor,tensor_index,type,shape,scale,zero_point,runs_on,reason,own_sqnr_db,own_mse,own_max_abs,"
        "own_cosine,total_sqnr_db,total_mse,total_max_abs,total_cosine,clipped_share,levels_used\r\n";
    for (const LayerRow& row : layerRows(data))
        text += fmt::format("{}\r\n", fmt::join(csvCells(data, row), ","));
    return text;
}

} // namespace layerscope
