#include "engine/delegation/evidence/record.h"
#include "model/base/text.h"
#include "model/formats/tflite/format.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <utility>

namespace layerscope::evidence {
namespace {

/// The Edge TPU compiler's rows for one operator.
struct EdgeTpuRows {
    std::int64_t mapped = 0;
    std::int64_t refused = 0;
    /// For the nodes that are not mapped.
    Verdict verdict;
};

std::map<std::string, EdgeTpuRows> parseEdgeTpuRows(const Lines& lines)
{
    static const RE2 row(
        R"((\w+) +(\d{1,9}) +((?:Mapped to Edge TPU|More than one|Operation|Tensor|Filter|Attempt).*))");
    std::map<std::string, EdgeTpuRows> table;
    for (const std::string& line : lines) {
        std::string op;
        std::string status;
        int count = 0;
        if (!RE2::PartialMatch(line, row, &op, &count, &status))
            continue;
        EdgeTpuRows& rows = table[op];
        if (status.starts_with("Mapped")) {
            rows.mapped += count;
            continue;
        }
        const Cause cause = status.starts_with("More than one subgraph") ? Cause::Stranded : Cause::Unsupported;
        rows.verdict = rows.refused == 0 ? Verdict{cause, status}
                                         : Verdict{Cause::Unsupported, rows.verdict.reason + "; or " + status};
        rows.refused += count;
    }
    return table;
}

/// With a single partition, nothing is mapped that reads, however indirectly, a CPU node behind a mapped one.
std::vector<bool> findNodesPastTheCut(const Graph& graph, const std::vector<Verdict>& verdicts)
{
    std::vector<bool> followsMapped(graph.nodes.size());
    std::vector<bool> isPastCut(graph.nodes.size());
    for (const int node : graph.order) {
        for (const int tensor : graph.nodes[node].inputs) {
            const int before = tensor == noIndex ? noIndex : graph.tensors[tensor].producer;
            if (before == noIndex)
                continue;
            const Cause cause = verdicts[before].cause;
            const bool isCut = cause == Cause::Stranded || (cause == Cause::Unsupported && followsMapped[before]);
            followsMapped[node] = followsMapped[node] || followsMapped[before] || cause == Cause::None;
            isPastCut[node] = isPastCut[node] || isPastCut[before] || isCut;
        }
    }
    return isPastCut;
}

/// Settles the operators of which only some nodes are mapped, where the graph leaves one way to meet the counts.
void settleByTheCut(const Graph& graph, const std::map<std::string, EdgeTpuRows>& table, std::vector<Verdict>& verdicts)
{
    for (bool hasChanged = true; std::exchange(hasChanged, false);) {
        const std::vector<bool> isPastCut = findNodesPastTheCut(graph, verdicts);
        for (const auto& [op, rows] : table) {
            const std::vector<int> nodes = nodesOfOperator(graph, op);
            const std::int64_t past = std::ranges::count_if(nodes, [&](int node) { return isPastCut[node]; });
            for (const int node : nodes) {
                const bool isSettled = past == rows.refused || (isPastCut[node] && past < rows.refused);
                if (verdicts[node].cause == Cause::Unknown && isSettled &&
                    rows.mapped + rows.refused == std::ssize(nodes)) {
                    verdicts[node] = isPastCut[node] ? rows.verdict : Verdict{};
                    hasChanged = true;
                }
            }
        }
    }
}

/// Rows may be missing because the log is cut off, so too few of them count only with a second sign.
void requireEnoughRows(const Model& model, const Lines& lines, const std::map<std::string, EdgeTpuRows>& table)
{
    static const RE2 total(R"(Total number of operations: (\d+))");
    static const RE2 input(R"(Input(?: model)?: (?:.*[/\\])?(.+\.tflite))");
    const std::int64_t own = std::ssize(model.main().nodes);
    std::int64_t listed = 0;
    for (const auto& [op, rows] : table)
        listed += rows.mapped + rows.refused;
    for (const std::string& line : lines) {
        if (std::int64_t count = 0; RE2::PartialMatch(line, total, &count))
            require(count == own, "it is from another model: it counts {}, and the model has {}", plural(count, "node"),
                    own);
        if (std::string name; RE2::PartialMatch(line, input, &name))
            require(listed == own || name == model.path.filename(),
                    "it is from another model: it lists {} of {}, and the model has {}", plural(listed, "node"), name,
                    own);
    }
}

} // namespace

std::optional<Delegation> readEdgeTpuLog(const Model& model, const Lines& lines)
{
    static const RE2 heading(R"(Operator +Count +Status)");
    static const RE2 severalPartitions(R"(Number of Edge TPU subgraphs: (?:[2-9]|\d\d))");
    const auto mentions = [&](const RE2& pattern) {
        return std::ranges::any_of(lines, [&](const std::string& line) { return RE2::PartialMatch(line, pattern); });
    };
    if (!mentions(heading))
        return std::nullopt;
    requireFormat(model, &tfLiteFormat);
    const Graph& graph = model.main();
    const std::map<std::string, EdgeTpuRows> table = parseEdgeTpuRows(lines);
    std::vector<Verdict> verdicts(graph.nodes.size(), unplaced("the log has no row for it"));
    for (const auto& [op, rows] : table) {
        const std::vector<int> nodes = nodesOfOperator(graph, op);
        require(rows.mapped + rows.refused <= std::ssize(nodes),
                "it is from another model: it counts {} {}, and the model has {}", rows.mapped + rows.refused, op,
                nodes.size());
        Verdict verdict = unplaced(fmt::format("the log maps {} of the {} {} nodes", rows.mapped, nodes.size(), op));
        if (rows.mapped == std::ssize(nodes) || rows.refused == std::ssize(nodes))
            verdict = rows.verdict;
        for (const int node : nodes)
            verdicts[node] = verdict;
    }
    requireEnoughRows(model, lines, table);
    if (!mentions(severalPartitions))
        settleByTheCut(graph, table, verdicts);
    Delegation record = emptyRecord(model, "Edge TPU compiler log");
    record.graphs[0] = regroup(model, 0, "edgetpu-custom-op", std::move(verdicts));
    record.notes.emplace_back("The log only counts each operator's nodes. Where they went different ways, they are "
                              "placed by the graph's order if that meets the counts. The compiled model is exact.");
    return record;
}

} // namespace layerscope::evidence
