#include "engine/delegation/evidence/record.h"
#include "model/base/text.h"
#include "model/formats/tflite/format.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>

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
    /// The summary's count. Vela warns about some nodes that it then drops, so this has the last word.
    std::optional<int> cpuOperators;
};

/// The rule and the actual values, from the lines after a warning. What precedes the first line's mark, such as a
/// timestamp, is taken to be as wide on the others.
std::string reasonIn(std::span<const std::string> lines)
{
    constexpr std::size_t mostLines = 8;
    static const RE2 first(R"(^(.*?)(?:Reason: | - )(.*))");
    static const RE2 other("Warning|Info:|Network summary|#{10}");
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
    static const RE2 cpuCount(R"(CPU operators = (\d{1,9}))");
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
        } else if (int count = 0; RE2::PartialMatch(line, cpuCount, &count)) {
            log.cpuOperators = count;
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

/// Gives how many nodes are on the CPU.
std::int64_t place(const Model& model, const std::vector<std::vector<Verdict>>& verdicts, const OperatorSet& ignoring,
                   Delegation& record)
{
    std::int64_t onCpu = 0;
    for (std::size_t graph = 0; graph < model.graphs.size(); ++graph) {
        const Offer offer{.delegateName = "ethos-u",
                          .verdicts = verdicts[graph],
                          .isRecord = true,
                          .grouping = {.ignoresShapeInput = ignoring}};
        record.graphs[graph] = partition(model.graphs[graph], model.format, {&offer, 1});
        onCpu += std::ranges::count(record.graphs[graph].causes, Cause::Unsupported);
    }
    return onCpu;
}

void placeByTheCount(const Model& model, const VelaLog& log, Delegation& record)
{
    std::vector<std::vector<Verdict>> verdicts = velaVerdicts(model, log);
    if (log.cpuOperators == 0) {
        for (std::vector<Verdict>& ofGraph : verdicts)
            std::ranges::fill(ofGraph, Verdict());
    }
    const std::int64_t warned = place(model, verdicts, {}, record);
    if (log.cpuOperators >= warned)
        return;
    // What only computes the shape for a RESHAPE on the NPU is dropped.
    const std::int64_t left = place(model, verdicts, {"RESHAPE"}, record);
    if (log.cpuOperators && *log.cpuOperators < left) {
        record.notes.push_back(fmt::format("Vela counts {} on the CPU, but its warnings leave {} there. The compiled "
                                           "model, as evidence, shows which it dropped.",
                                           plural(*log.cpuOperators, "operator"), left));
    }
}

} // namespace

std::optional<Delegation> readVelaLog(const Model& model, const Lines& lines)
{
    const VelaLog log = parseVelaLog(lines);
    if (log.refusals.empty() && !log.isComplete)
        return std::nullopt;
    requireFormat(model, &tfLiteFormat);
    Delegation record = emptyRecord(model, "Vela log");
    placeByTheCount(model, log, record);
    record.notes.emplace_back(log.isComplete ? regroupedNote : "The log is cut off, so only its refusals are placed.");
    if (log.refusals.empty())
        record.notes.emplace_back("The log refuses nothing, so nothing in it shows that it is from this model.");
    return record;
}

} // namespace layerscope::evidence
