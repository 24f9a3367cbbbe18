#include "engine/delegation/record.h"
#include "model/base/text.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <utility>

namespace layerscope::evidence {
namespace {

/// A node that Vela left on the CPU, known by its output tensor.
struct VelaRefusal {
    std::string op;
    std::string output;
    std::string reason;
};

struct VelaLog {
    std::vector<VelaRefusal> refusals;
    /// The summary comes after the last refusal.
    bool isComplete = false;
};

/// The rule and the actual values, from the lines after a warning. What precedes the first line's mark, such as a
/// timestamp, is taken to be as wide on the others.
std::string reasonIn(std::span<const std::string> lines)
{
    constexpr std::size_t mostLines = 8;
    static const RE2 first(R"(^(.*?)(?:Reason: | - )(.*))");
    static const RE2 other("Warning|Info:|Network summary");
    std::string prefix;
    std::string reason;
    if (lines.empty() || RE2::PartialMatch(lines[0], other) || !RE2::PartialMatch(lines[0], first, &prefix, &reason))
        return "refused by Vela";
    for (const std::string& line : lines.first(std::min(lines.size(), mostLines)).subspan(1)) {
        if (RE2::PartialMatch(line, other) || line.size() <= prefix.size())
            break;
        const std::string_view text = trimmed(std::string_view(line).substr(prefix.size()));
        const bool startsSentence =
            text.starts_with("Op has") || text.starts_with("The ") || line[prefix.size()] != ' ';
        reason += fmt::format("{} {}", startsSentence && !reason.ends_with('.') ? "." : "", text);
    }
    return reason;
}

VelaLog parseVelaLog(const Lines& lines)
{
    static const RE2 current(R"(Warning \(.*\) operator: ?(\w+),? ofm: ?'?(.*?)'?$)");
    static const RE2 legacy(R"((?:Warning|Info): (?:Unsupported TensorFlow Lite semantics for )?(\w+) '(.*)')"
                            R"((?:\.| is not supported on the NPU\.| is a CPU only op))");
    VelaLog log;
    for (std::size_t index = 0; index < lines.size(); ++index) {
        const std::string& line = lines[index];
        VelaRefusal refusal;
        if (RE2::PartialMatch(line, current, &refusal.op, &refusal.output) ||
            RE2::PartialMatch(line, legacy, &refusal.op, &refusal.output)) {
            refusal.reason =
                line.ends_with("CPU only op") ? "a CPU only operator" : reasonIn(std::span(lines).subspan(index + 1));
            log.refusals.push_back(std::move(refusal));
        } else if (line.find("Network summary for") != std::string::npos) {
            log.isComplete = true;
        }
    }
    return log;
}

/// Vela 5 writes ARGMAX for ARG_MAX, and CUSTOM for any custom operator.
bool isVelaOperatorOf(std::string name, const Node& node)
{
    std::string op = node.domain == customDomain && name == "CUSTOM" ? name : node.op;
    std::erase(name, '_');
    std::erase(op, '_');
    return name == op;
}

/// Vela 5 adds a suffix to the tensor of a node with a fused activation.
bool isVelaNameOf(const std::string& name, const TensorInfo& tensor)
{
    return !tensor.name.empty() && name.starts_with(tensor.name) &&
           (name == tensor.name || name == tensor.name + "_act");
}

/// The nodes that a refusal may mean: by its output's name or, if Vela had none to give, by its operator.
std::vector<NodeId> candidatesFor(const Model& model, const VelaRefusal& refusal)
{
    std::vector<NodeId> named;
    std::vector<NodeId> nameless;
    for (int index = 0; index < std::ssize(model.graphs); ++index) {
        const Graph& graph = model.graphs[index];
        for (int node = 0; node < std::ssize(graph.nodes); ++node) {
            const std::vector<int>& outputs = graph.nodes[node].outputs;
            const auto isIt = [&](int tensor) {
                return tensor != noIndex && isVelaNameOf(refusal.output, graph.tensors[tensor]);
            };
            if (std::ranges::any_of(outputs, isIt))
                named.push_back({index, node});
            else if (nameOfNode(graph, node).empty() && isVelaOperatorOf(refusal.op, graph.nodes[node]))
                nameless.push_back({index, node});
        }
    }
    return named.empty() ? nameless : named;
}

std::vector<std::vector<Verdict>> velaVerdicts(const Model& model, const VelaLog& log)
{
    std::vector<std::vector<Verdict>> verdicts;
    for (const Graph& graph : model.graphs) {
        verdicts.emplace_back(graph.nodes.size(), log.isComplete ? Verdict{} : unplaced("the log is cut off"));
        // Vela's warnings do not name these.
        for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
            if (graph.nodes[node].outputs.empty() || graph.nodes[node].inputs.empty())
                verdicts.back()[node] = {Cause::Unsupported, "the NPU needs an input and an output"};
        }
    }
    std::map<std::vector<NodeId>, std::size_t> timesMeant;
    for (const VelaRefusal& refusal : log.refusals) {
        if (refusal.output.starts_with("placeholder-for-")) // Vela's name for the output of a node that has none
            continue;
        const std::vector<NodeId> nodes = candidatesFor(model, refusal);
        require(!nodes.empty() || (!log.isComplete && &refusal == &log.refusals.back()),
                "it is from another model: it refuses {} '{}', and no node of the model writes that tensor", refusal.op,
                refusal.output);
        const bool isCertain = ++timesMeant[nodes] >= nodes.size();
        for (const NodeId node : nodes)
            verdicts[node.graph][node.node] =
                isCertain ? Verdict{Cause::Unsupported, refusal.reason}
                          : unplaced(fmt::format("Vela refuses some of {} nodes that share a name", nodes.size()));
    }
    return verdicts;
}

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

std::optional<Delegation> readVelaLog(const Model& model, const Lines& lines)
{
    const VelaLog log = parseVelaLog(lines);
    if (log.refusals.empty() && !log.isComplete)
        return std::nullopt;
    requireFormat(model, Format::TfLite);
    std::vector<std::vector<Verdict>> verdicts = velaVerdicts(model, log);
    Delegation record = emptyRecord(model, "Vela log");
    for (int graph = 0; graph < std::ssize(model.graphs); ++graph)
        record.graphs[graph] = regroup(model, graph, "ethos-u", std::move(verdicts[graph]));
    record.notes.emplace_back(log.isComplete ? regroupedNote : "The log is cut off, so only its refusals are placed.");
    if (log.refusals.empty())
        record.notes.emplace_back("The log refuses nothing, so nothing in it shows that it is from this model.");
    return record;
}

std::optional<Delegation> readEdgeTpuLog(const Model& model, const Lines& lines)
{
    static const RE2 heading(R"(Operator +Count +Status)");
    static const RE2 severalPartitions(R"(Number of Edge TPU subgraphs: (?:[2-9]|\d\d))");
    const auto mentions = [&](const RE2& pattern) {
        return std::ranges::any_of(lines, [&](const std::string& line) { return RE2::PartialMatch(line, pattern); });
    };
    if (!mentions(heading))
        return std::nullopt;
    requireFormat(model, Format::TfLite);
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
