#include "engine/delegation/evidence/armnn_labels.h"
#include "engine/delegation/evidence/record.h"
#include "model/base/text.h"
#include "model/formats/tflite/format.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>

namespace layerscope::evidence {
namespace {

/// These logs name a refused node by its operator alone.
struct RefusedOperator {
    std::string reason;
    /// How many nodes the lines stand for, at the least.
    std::size_t nodes = 0;
    /// The name is Arm NN's, not TFLite's.
    bool isArmNnLabel = false;
};

struct DelegateLog {
    std::string delegateName;
    std::map<std::string, RefusedOperator> refused;
    /// Of the main graph, if the log counts them.
    std::optional<int> delegatedNodes;
    std::optional<int> allNodes;
    /// From a line that says that only a part is delegated.
    std::optional<int> kernels;
    /// Why the whole delegate was turned down.
    std::string failure;
    std::vector<std::string> notes;
    bool isInGpuList = false;
};

constexpr std::size_t everyNode = limits::nodes;
constexpr std::string_view gpuName = "TfLiteGpuDelegateV2";
constexpr std::string_view nnapiName = "TfLiteNnapiDelegate";

void addRefusal(DelegateLog& log, std::string_view delegate, const std::string& op, const std::string& reason,
                std::size_t nodes)
{
    if (log.delegateName.empty())
        log.delegateName = delegate;
    RefusedOperator& refused = log.refused[op];
    refused.nodes += nodes;
    if (refused.reason.find(reason) == std::string::npos)
        refused.reason += (refused.reason.empty() ? "" : "; or ") + reason;
}

void readRefusal(const std::string& line, DelegateLog& log)
{
    static const RE2 gpu(R"((?:^|\s)(?:CUSTOM (\S+)|([A-Z][A-Z0-9_]{1,40})):(?: (.*))?$)");
    static const RE2 level(R"(^.*\b(?:ERROR|WARNING|INFO|VERBOSE): )");
    static const RE2 nnapi(R"(Operator (\w+) \(v\d+\) refused by NNAPI delegate: (.*))");
    static const RE2 armnn(R"((\w+(?:\(\))?): (not supported by (?:armnn|any specified backend).*))");
    static const RE2 armnnOperator(R"(Operator (\w+) \[\d+\] is not supported by armnn)");
    std::string op;
    std::string custom;
    std::string reason;
    if (RE2::PartialMatch(line, nnapi, &op, &reason)) {
        addRefusal(log, nnapiName, op, reason, 1);
    } else if (RE2::PartialMatch(line, armnn, &op, &reason)) {
        // A node may get one line from each backend, and then one that sums up.
        addRefusal(log, "TfLiteArmNnDelegate", op, reason, reason.ends_with("backend") ? 1 : 0);
        log.refused[op].isArmNnLabel = true;
    } else if (RE2::PartialMatch(line, armnnOperator, &op)) {
        addRefusal(log, "TfLiteArmNnDelegate", op, "not supported by the Arm NN delegate", 0);
    } else if (line.find("operations are not supported by GPU delegate") != std::string::npos) {
        log.isInGpuList = true;
    } else if (std::string rest = line; log.isInGpuList) {
        RE2::Replace(&rest, level, "");
        if (RE2::PartialMatch(rest, gpu, &custom, &op, &reason))
            addRefusal(log, gpuName, op + custom, reason.empty() ? "refused without a reason" : reason,
                       reason == "Operation is not supported." ? everyNode : 1);
    }
}

void setCounts(DelegateLog& log, std::string_view delegate, int delegated, std::optional<int> all)
{
    if (log.delegateName.empty())
        log.delegateName = delegate;
    if (!log.delegatedNodes) {
        log.delegatedNodes = delegated;
        log.allNodes = all;
    } else if (delegate != log.delegateName) {
        log.notes.push_back(fmt::format("{} then took {} of what was left; the log does not say which.", delegate,
                                        plural(delegated, "node")));
    }
}

bool readCounts(const std::string& line, DelegateLog& log)
{
    static const RE2 replacing(R"(Replacing (\d+)(?: out of (\d{1,9}))? node\(s\) with delegate \((.*?)\) node(.*))");
    static const RE2 laterGraph(R"(for subgraph [1-9])");
    static const RE2 gpuSome(R"((\d{1,9}) operations will run on the GPU, and the remaining (\d{1,9}) operations)");
    static const RE2 gpuNone(R"(No operations will run on the GPU, and all (\d+) operations)");
    static const RE2 whole(R"(Explicitly applied (.+) delegate, and the model graph will be completely executed)");
    static const RE2 part(R"(Explicitly applied (.+) delegate, .* partially executed by the delegate w/ (\d{1,9}))");
    static const RE2 none(R"((Though (.+) delegate is explicitly applied.*|Failed to apply (.+) delegate\.))");
    static const RE2 dynamic(R"(Attempting to use a delegate that only supports static-sized tensors.*)");
    int taken = 0;
    int left = 0;
    std::string all;
    std::string name;
    std::string rest;
    if (RE2::PartialMatch(line, replacing, &taken, &all, &name, &rest)) {
        if (!RE2::PartialMatch(rest, laterGraph))
            setCounts(log, name, taken, parseInteger(all));
    } else if (RE2::PartialMatch(line, gpuSome, &taken, &left)) {
        setCounts(log, gpuName, taken, taken + left);
    } else if (RE2::PartialMatch(line, gpuNone, &left)) {
        setCounts(log, gpuName, 0, left);
    } else if (RE2::PartialMatch(line, whole, &name)) {
        if (!log.delegatedNodes && !log.kernels)
            setCounts(log, name, everyNode, std::nullopt);
    } else if (RE2::PartialMatch(line, part, &name, &taken)) {
        log.delegateName = log.delegateName.empty() ? name : log.delegateName;
        log.kernels = log.kernels.value_or(taken);
    } else if (RE2::PartialMatch(line, dynamic)) {
        log.failure = "the delegate needs fixed shapes, and the graph has a dynamic tensor";
    } else if (RE2::PartialMatch(line, none, &rest)) {
        log.failure = log.failure.empty() ? rest : log.failure;
    } else {
        return false;
    }
    log.isInGpuList = false;
    return true;
}

std::vector<int> nodesMeant(const Graph& graph, const std::string& op, const RefusedOperator& refused)
{
    return refused.isArmNnLabel ? nodesOfArmNnLabel(graph, op) : nodesOfOperator(graph, op);
}

/// Whether the log names all that was refused, so that the rest may be taken as delegated.
bool namesEveryRefusal(const Model& model, const DelegateLog& log)
{
    return !log.refused.empty() && std::ranges::all_of(log.refused, [&](const auto& entry) {
        return std::ranges::any_of(model.graphs, [&](const Graph& graph) {
            return !entry.second.isArmNnLabel || !nodesMeant(graph, entry.first, entry.second).empty();
        });
    });
}

/// Every node of a named operator is refused; with `onlyCertain`, those that may not be the ones meant are unplaced.
std::vector<Verdict> verdictsOf(const Graph& graph, const DelegateLog& log, bool onlyCertain, const Verdict& others)
{
    std::vector<Verdict> verdicts(graph.nodes.size(), others);
    for (const auto& [op, refused] : log.refused) {
        const std::vector<int> nodes = nodesMeant(graph, op, refused);
        const bool isCertain = nodes.size() <= std::max<std::size_t>(refused.nodes, 1);
        const Verdict verdict = isCertain || !onlyCertain
                                    ? Verdict{Cause::Unsupported, refused.reason}
                                    : unplaced(fmt::format("the log refuses some of the {} {} nodes ({})", nodes.size(),
                                                           op, refused.reason));
        // Arm NN may name a node twice: by its layer with the reason, and by its operator without.
        for (const int node : nodes) {
            const bool isSettled = verdicts[node].cause == Cause::Unsupported;
            if (!isSettled || (isCertain && refused.isArmNnLabel))
                verdicts[node] = verdict;
        }
    }
    return verdicts;
}

int usualPartitionLimit(const DelegateLog& log)
{
    if (log.delegateName == gpuName)
        return 1;
    return log.delegateName == nnapiName ? 3 : 0;
}

/// The GPU delegate leaves every DEQUANTIZE of float16 weights on the CPU, and says nothing, if it refuses any node.
void strandHalfWeights(const Graph& graph, std::vector<Verdict>& verdicts)
{
    for (std::size_t index = 0; index < verdicts.size(); ++index) {
        const Node& node = graph.nodes[index];
        const TensorInfo* source = node.input(0) == noIndex ? nullptr : &graph.tensors[node.input(0)];
        if (node.facts.kind == OpKind::Dequantize && source != nullptr && source->constant &&
            source->type == ElementType::Float16)
            verdicts[index] = {Cause::Stranded,
                               "stranded: the delegate unpacks weights only if it takes the whole graph"};
    }
}

GraphDelegation place(const Model& model, DelegateLog& log)
{
    const Graph& graph = model.main();
    const std::int64_t own = std::ssize(graph.nodes);
    if (!log.failure.empty() && log.delegatedNodes.value_or(0) == 0)
        return assemble(graph, {}, std::vector<Verdict>(own, {Cause::Stranded, log.failure}));
    if (log.delegatedNodes == 0)
        return assemble(graph, {}, verdictsOf(graph, log, false, unexplained()));
    if (log.delegatedNodes >= own)
        return regroup(model, 0, log.delegateName, verdictsFor(graph, Cause::None));
    if (!log.delegatedNodes && usualPartitionLimit(log) == 0 && namesEveryRefusal(model, log)) {
        log.notes.emplace_back("The log counts no nodes; those that it does not refuse are taken as delegated.");
        log.notes.emplace_back(regroupedNote);
        return regroup(model, 0, log.delegateName, verdictsOf(graph, log, true, {}));
    }
    std::vector<Verdict> named = verdictsOf(graph, log, false, {});
    if (log.delegateName == gpuName)
        strandHalfWeights(graph, named);
    for (const int limit : {usualPartitionLimit(log), 0}) {
        GraphDelegation trial = regroup(model, 0, log.delegateName, named, {.maxPartitions = limit});
        if (std::ranges::count(trial.isNodeDelegated, true) == log.delegatedNodes) {
            log.notes.push_back(fmt::format("The log has no node indices. Refusing every node of the operators that "
                                            "it names leaves the {} that it counts.",
                                            plural(*log.delegatedNodes, "delegated node")));
            return trial;
        }
    }
    const std::string count = log.delegatedNodes ? fmt::format("{} of {}", *log.delegatedNodes, own) : "some";
    log.notes.push_back(fmt::format("{} took {} nodes{}, but the log has no node indices and does not settle which. "
                                    "An interpreter dump or a capture would.",
                                    log.delegateName, count,
                                    log.kernels ? " in " + plural(*log.kernels, "partition") : ""));
    GraphDelegation partial =
        assemble(graph, {}, verdictsOf(graph, log, true, unplaced("the log has no node indices")));
    partial.hasDelegateApplied = log.delegatedNodes || log.kernels;
    return partial;
}

} // namespace

std::optional<Delegation> readDelegateLog(const Model& model, const Lines& lines)
{
    DelegateLog log;
    for (const std::string& line : lines) {
        if (!readCounts(line, log))
            readRefusal(line, log);
    }
    if (log.delegateName.empty() && log.failure.empty())
        return std::nullopt;
    requireFormat(model, &tfLiteFormat);
    const std::int64_t own = std::ssize(model.main().nodes);
    require(log.allNodes.value_or(own) == own, "it is from another model: it counts {}, and the model has {}",
            plural(log.allNodes.value_or(0), "node"), own);
    require(log.delegatedNodes <= own || log.delegatedNodes == everyNode,
            "it is from another model: it delegates {} nodes, and the model has {}", log.delegatedNodes.value_or(0),
            own);
    for (const auto& entry : log.refused) {
        const auto hasIt = [&](const Graph& graph) { return !nodesMeant(graph, entry.first, entry.second).empty(); };
        if (entry.first == "DELEGATE" || std::ranges::any_of(model.graphs, hasIt))
            continue;
        require(entry.second.isArmNnLabel && !isTellingArmNnLabel(entry.first),
                "it is from another model: it refuses {}, and the model has none", entry.first);
        log.notes.push_back(
            fmt::format("The log refuses \"{}\", which names no node: {}", entry.first, entry.second.reason));
    }
    Delegation record = emptyRecord(model, log.delegateName.empty() ? "Delegate log" : log.delegateName + " log");
    record.graphs[0] = place(model, log);
    record.notes = std::move(log.notes);
    return record;
}

} // namespace layerscope::evidence
