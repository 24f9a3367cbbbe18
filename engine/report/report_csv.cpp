#include "engine/delegation/estimates/compiler_estimates.h"
#include "engine/memory/memory_use.h"
#include "engine/report/report_data.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <cmath>

namespace layerscope {
namespace {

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
    const Graph& graph = data.model->graphs[row.graph];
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
    cells.push_back(std::to_string(row.graph));
    return cells;
}

/// With the comma before each.
std::string estimateCells(const CompilerEstimates& estimates, NodeId node)
{
    const auto found = estimates.layers.find(node);
    if (found == estimates.layers.end())
        return ",,,";
    const LayerEstimate& layer = found->second;
    return fmt::format(",{:.0f},{:.0f},{}", layer.cycles, layer.sramBytes, csvNumber(layer.utilization()));
}

} // namespace

std::string reportCsv(const ReportData& data)
{
    std::string text =
        "node,op,tensor,tensor_index,type,shape,scale,zero_point,runs_on,reason,own_sqnr_db,own_mse,own_max_abs,"
        "own_cosine,total_sqnr_db,total_mse,total_max_abs,total_cosine,clipped_share,levels_used,graph,"
        "skipped_inputs,partner";
    const CompilerEstimates* estimates = data.memory ? data.memory->estimates.get() : nullptr;
    text += estimates == nullptr ? "\r\n" : ",estimated_cycles,estimated_sram_bytes,estimated_utilization\r\n";
    // They concern the whole table, and so stand in its first row only.
    std::string skipped = csvText(fmt::to_string(fmt::join(data.skippedInputs(), "; ")));
    for (const LayerRow& row : layerRows(data)) {
        text += fmt::format("{},{},{}{}\r\n", fmt::join(csvCells(data, row), ","), std::exchange(skipped, {}),
                            row.error == nullptr ? "" : csvText(row.error->partner),
                            estimates == nullptr ? "" : estimateCells(*estimates, row.nodeId()));
    }
    return text;
}

} // namespace layerscope
