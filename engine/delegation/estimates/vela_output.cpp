#include "engine/delegation/estimates/vela_output.h"

#include "engine/delegation/estimates/vela_tables.h"
#include "engine/delegation/evidence/evidence.h"
#include "engine/delegation/evidence/record.h"
#include "engine/delegation/node_times.h"
#include "model/base/text.h"
#include "model/formats/read_model.h"
#include "model/formats/tflite/format.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

namespace layerscope {
namespace {

using namespace vela;

constexpr std::int64_t largestText = std::int64_t{512} << 20;
constexpr std::string_view compiledEnding = "_vela.tflite";

/// What Vela wrote for one model. It keeps a summary for each system that it was run for, and replaces the rest.
struct OutputFiles {
    Path compiled;
    Path layers;
    std::vector<Path> summaries;
};

std::map<std::string, OutputFiles> filesByNetwork(const Path& folder)
{
    std::map<std::string, OutputFiles> found;
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
        const std::string name = pathText(entry.path().filename());
        if (name.ends_with(compiledEnding))
            found[name.substr(0, name.size() - compiledEnding.size())].compiled = entry.path();
        else if (name.ends_with("_per-layer.csv"))
            found[name.substr(0, name.rfind('_'))].layers = entry.path();
        else if (const std::size_t mark = name.rfind("_summary_"); mark != std::string::npos && name.ends_with(".csv"))
            found[name.substr(0, mark)].summaries.push_back(entry.path());
    }
    return found;
}

bool isNamedAfter(const Model& model, const std::string& network)
{
    const std::string stem = pathText(model.path.stem());
    return stem == network || stem == network + "_vela";
}

OutputFiles filesFor(const Model& model, const Path& folder)
{
    const std::map<std::string, OutputFiles> all = filesByNetwork(folder);
    std::vector<std::string> networks;
    for (const auto& [network, files] : all) {
        if (all.size() == 1 || isNamedAfter(model, network))
            return files;
        networks.push_back(network);
    }
    fail("{}: it holds Vela's output for {}, but none for {}", pathText(folder),
         fmt::to_string(fmt::join(networks, ", ")), pathText(model.path.stem()));
}

Tables tablesIn(const Path& path)
{
    const std::string bytes = readFile(path, largestText);
    Tables tables;
    naming(pathText(path), [&] { addTables(bytes, tables); });
    return tables;
}

double cyclesOf(const std::vector<Row>& rows)
{
    double total = 0;
    for (const Row& row : rows)
        total += row.cost.cycles;
    return total;
}

/// The newest summary is that of the compiled model. A table of layers may be left from an earlier run.
Tables tablesIn(const OutputFiles& files)
{
    const auto age = [](const Path& path) { return std::pair(last_write_time(path), path); };
    Tables tables = files.summaries.empty() ? Tables() : tablesIn(std::ranges::max(files.summaries, {}, age));
    if (!files.layers.empty())
        tables.rows = tablesIn(files.layers).rows;
    return tables;
}

/// For tables alone, which tell the nodes on the CPU only if they have a column for it.
Delegation recordOf(const Model& model, const std::vector<Row>& rows, const std::vector<NodeId>& nodes)
{
    using namespace evidence;
    bool isComplete = model.graphs.size() == 1 && areAllRows(rows) && rows.front().isOnCpu.has_value();
    for (std::size_t row = 0; row < rows.size(); ++row)
        isComplete = isComplete && !(rows[row].isOnCpu == true && nodes[row].node == noIndex);
    Delegation record = emptyRecord(model, rows.empty() ? "Vela summary" : "Vela's table of layers");
    for (int graph = 0; graph < std::ssize(model.graphs); ++graph) {
        std::vector verdicts(model.graphs[graph].nodes.size(),
                             isComplete ? Verdict() : unplaced("Vela's compiled model or its log would tell"));
        for (std::size_t row = 0; row < rows.size(); ++row) {
            if (nodes[row].graph == graph && nodes[row].node != noIndex)
                verdicts[nodes[row].node] = rows[row].isOnCpu == true ? unexplained() : Verdict();
        }
        record.graphs[graph] = regroup(model, graph, "ethos-u", std::move(verdicts));
    }
    if (!rows.empty())
        record.notes.emplace_back(regroupedNote);
    return record;
}

/// All of the NPU's work is inside the compiled nodes, and which of several holds a row is not known.
std::vector<NodeId> nodesFor(const Model& model, const std::vector<Row>& rows)
{
    if (!isCompiled(model))
        return nodesOfRows(model, rows);
    const std::vector<int> compiled = evidence::nodesOfOperator(model.main(), "ethos-u");
    return std::vector(rows.size(),
                       NodeId{0, compiled.size() == 1 && model.graphs.size() == 1 ? compiled[0] : noIndex});
}

void addLayers(const std::vector<Row>& rows, const std::vector<NodeId>& nodes, CompilerEstimates& estimates)
{
    for (std::size_t row = 0; row < rows.size(); ++row) {
        if (nodes[row].node == noIndex)
            estimates.otherCycles += rows[row].cost.cycles;
        else if (rows[row].cost.cycles > 0)
            estimates.layers[nodes[row]].add(rows[row].cost);
    }
}

std::shared_ptr<const NodeTimes> timesOf(const CompilerEstimates& estimates)
{
    if (estimates.layers.empty() || !(estimates.cyclesPerSecond > 0))
        return nullptr;
    NodeTimes times{.source = "by Vela", .isMeasured = false};
    const double milliseconds = 1000 / *estimates.cyclesPerSecond;
    for (const auto& [id, layer] : estimates.layers)
        times.milliseconds[id] = layer.cycles * milliseconds;
    if (estimates.otherCycles > 0)
        times.otherKernels["other work of the NPU"] = estimates.otherCycles * milliseconds;
    return std::make_shared<const NodeTimes>(std::move(times));
}

void addEstimates(const Model& model, Tables tables, const std::vector<NodeId>& nodes, Delegation& record)
{
    CompilerEstimates& estimates = tables.totals;
    estimates.compiler = "Vela";
    const double sum = cyclesOf(tables.rows);
    // A log rounds each row.
    const bool addsUp = std::abs(estimates.cycles.value_or(sum) - sum) <= static_cast<double>(tables.rows.size());
    if (areAllRows(tables.rows) && addsUp) {
        estimates.cycles = estimates.cycles.value_or(sum);
        addLayers(tables.rows, nodes, estimates);
    } else if (!tables.rows.empty() && estimates.cycles != 0) {
        record.notes.push_back(fmt::format(
            "Vela's layers are left out, since their {:.0f} cycles are not the whole. Its table is cut off, "
            "from another run, or of only one subgraph.",
            sum));
    }
    if (std::string totals = estimates.text(); !totals.empty())
        record.notes.insert(record.notes.begin(), std::move(totals));
    if (estimates.otherCycles > 0)
        record.notes.push_back(
            fmt::format("{:.0f} of the cycles could not be traced to a node.", estimates.otherCycles));
    if (tables.rows.empty() && !estimates.compiled && !tables.network.empty() && !isNamedAfter(model, tables.network))
        record.notes.push_back(fmt::format("Vela's figures are for a model named \"{}\".", tables.network));
    record.times = timesOf(estimates);
    record.estimates = std::make_shared<const CompilerEstimates>(std::move(estimates));
}

ModelPtr compiledByVela(const Path& path)
{
    auto compiled = std::make_shared<const Model>(readModel(path));
    const auto hasNpuNode = [](const Graph& graph) { return !evidence::nodesOfOperator(graph, "ethos-u").empty(); };
    return std::ranges::any_of(compiled->graphs, hasNpuNode) ? compiled : nullptr;
}

Delegation readOutput(const Model& model, const Path& path)
{
    const OutputFiles files = is_directory(path) ? filesFor(model, path) : OutputFiles();
    Tables tables = is_directory(path) ? tablesIn(files) : tablesIn(path);
    const std::vector<NodeId> nodes = naming(pathText(path), [&] {
        evidence::requireFormat(model, &tfLiteFormat);
        return nodesFor(model, tables.rows);
    });
    Delegation record;
    if (files.compiled.empty()) {
        record = isCompiled(model) ? compiledNodesOf(model) : recordOf(model, tables.rows, nodes);
    } else {
        record = readEvidence(model, files.compiled);
        tables.totals.compiled = compiledByVela(files.compiled);
    }
    addEstimates(model, std::move(tables), nodes, record);
    return record;
}

} // namespace

bool isVelaOutput(const Path& path)
{
    if (is_directory(path))
        return !exists(path / "delegation.json") && !filesByNetwork(path).empty();
    constexpr std::int64_t longestHeadings = 4096;
    return startsSheet(readFileStart(path, longestHeadings));
}

Delegation readEvidenceAndEstimates(const Model& model, const Path& path)
{
    if (isVelaOutput(path))
        return readOutput(model, path);
    Delegation record = readEvidence(model, path);
    if (record.source == "Vela log") {
        Tables tables = tablesIn(path);
        // Without the summary that ends a log, its table may be cut off too.
        if (tables.network.empty())
            return record;
        const std::vector<NodeId> nodes = naming(pathText(path), [&] { return nodesFor(model, tables.rows); });
        addEstimates(model, std::move(tables), nodes, record);
    } else if (const ModelPtr compiled = !is_directory(path) && looksLikeModel(path) ? compiledByVela(path) : nullptr) {
        addEstimates(model, {.totals = {.compiled = compiled}}, {}, record);
    }
    return record;
}

} // namespace layerscope
