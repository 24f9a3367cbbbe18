#include "engine/delegation/evidence/record.h"
#include "model/base/text.h"
#include "model/formats/tflite/format.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>

namespace layerscope::evidence {
namespace {

struct DumpedNode {
    std::string op;
    int replacedBy = noIndex;
    /// Says "delegated" or "not delegated". Kernels never do, nor does any node in an old dump.
    bool hasStatus = false;
    std::vector<int> inputs;
    std::optional<std::vector<int>> outputs;
};

struct DumpedGraph {
    int nodeCount = 0;
    std::map<int, DumpedNode> nodes;
    /// "Int8", by tensor.
    std::map<int, std::string> types;
    std::vector<int> plan;
};

/// "0,7-10,-1" or "0 7 8"
std::vector<int> indicesIn(const std::string& list)
{
    static const RE2 entry(R"((-?\d{1,9})(?:-(\d{1,9}))?)");
    std::vector<int> indices;
    re2::StringPiece rest(list);
    int first = 0;
    for (std::string last; RE2::FindAndConsume(&rest, entry, &first, &last);) {
        const std::int64_t end = parseInteger(last).value_or(first);
        require(std::ssize(indices) + end - first < std::int64_t{limits::nodes}, "the list {} is too long", list);
        for (std::int64_t index = first; index <= end; ++index)
            indices.push_back(static_cast<int>(index));
    }
    return indices;
}

bool readNodeLine(const std::string& line, DumpedGraph& graph, DumpedNode*& node)
{
    static const RE2 heading(R"(Node +(\d+) Operator (?:Builtin Code +\d+|Custom Name) ?(\S*)(.*))");
    static const RE2 replaced(R"(\(delegated by node (\d+)\))");
    int index = 0;
    std::string op;
    std::string status;
    if (!RE2::PartialMatch(line, heading, &index, &op, &status))
        return false;
    node = &(graph.nodes[index] = {.op = op});
    node->hasStatus = RE2::PartialMatch(status, replaced, &node->replacedBy) || status.ends_with("(not delegated)");
    return true;
}

/// A log may hold several dumps; the last one counts, unless it is cut off sooner than the one before.
std::map<int, DumpedGraph> parseDumps(const Lines& lines)
{
    static const RE2 heading(R"((?:Subgraph-(\d+)|Interpreter) has \d+ tensors and (\d+) nodes)");
    static const RE2 operands(R"((In|Out)put(?: Tensors:\[([-\d,]*)\]|s:([-\d ]*)$))");
    static const RE2 plan(R"(invoked in-order: \[([-\d,]*)\])");
    static const RE2 tensor(R"(Tensor +(\d+) .*?kTfLite(\w+) +\S*(?:Arena|Mmap|Dynamic|Persistent|MemNone))");
    std::vector<std::pair<int, DumpedGraph>> dumps;
    DumpedNode* node = nullptr;
    for (const std::string& line : lines) {
        std::string word;
        std::string list;
        std::string oldList;
        if (int count = 0; RE2::PartialMatch(line, heading, &word, &count)) {
            dumps.emplace_back(parseInteger(word).value_or(0), DumpedGraph{.nodeCount = count});
            node = nullptr;
        } else if (dumps.empty() || readNodeLine(line, dumps.back().second, node)) {
            continue;
        } else if (node != nullptr && !node->outputs && RE2::PartialMatch(line, operands, &word, &list, &oldList)) {
            (word == "In" ? node->inputs : node->outputs.emplace()) = indicesIn(list + oldList);
        } else if (int index = 0; RE2::PartialMatch(line, tensor, &index, &word)) {
            dumps.back().second.types[index] = word;
        } else if (RE2::PartialMatch(line, plan, &list)) {
            dumps.back().second.plan = indicesIn(list);
        }
    }
    std::map<int, DumpedGraph> graphs;
    for (auto& [index, dump] : dumps) {
        if (dump.nodes.size() >= graphs[index].nodes.size())
            graphs[index] = std::move(dump);
    }
    return graphs;
}

void requireSameGraph(const Graph& graph, const DumpedGraph& dump)
{
    const int own = static_cast<int>(graph.nodes.size());
    require(dump.nodeCount >= own, "it is from another model: it has {}, and the model {}",
            plural(dump.nodeCount, "node"), own);
    for (const auto& [index, node] : dump.nodes) {
        if (index >= own) {
            require(!node.hasStatus, "it is from another model: it has a node {}, and the model only {}", index,
                    plural(own, "node"));
        } else if (node.outputs) { // otherwise the log ends here, perhaps in the middle of the name
            if (!node.op.empty())
                requireOperator(graph, index, node.op);
            require(*node.outputs == graph.nodes[index].outputs || &node == &dump.nodes.rbegin()->second,
                    "it is from another model: its node {} writes other tensors than the model's {}", index,
                    nodeLabel(graph, index));
        }
    }
}

/// A float twin has the same nodes.
void requireSameTypes(const Graph& graph, const DumpedGraph& dump)
{
    for (const auto& [index, name] : dump.types) {
        const std::optional<ElementType> type = elementTypeNamed(lowercase(name));
        if (type && index < std::ssize(graph.tensors))
            require(*type == graph.tensors[index].type,
                    "it is from another model: its tensor {} is {}, and the model's is {}", index, nameOf(*type),
                    nameOf(graph.tensors[index].type));
    }
}

std::string kernelName(const DumpedGraph& dump, int index)
{
    const auto found = dump.nodes.find(index);
    return found == dump.nodes.end() || !found->second.outputs ? "delegate" : found->second.op;
}

GraphDelegation fromStatuses(const Graph& graph, const DumpedGraph& dump)
{
    const int own = static_cast<int>(graph.nodes.size());
    require(dump.nodeCount - own <= own, "it is from another model: it has {} nodes, and the model {}", dump.nodeCount,
            own);
    std::vector<Partition> kernels;
    for (int index = own; index < dump.nodeCount; ++index)
        kernels.push_back({.delegateName = kernelName(dump, index)});
    std::vector<Verdict> verdicts(own, unplaced("the dump is cut off before it"));
    for (const auto& [index, node] : dump.nodes) {
        if (index >= own || !node.hasStatus)
            continue;
        verdicts[index] = unexplained();
        if (node.replacedBy == noIndex)
            continue;
        require(node.replacedBy >= own && node.replacedBy < dump.nodeCount,
                "it is from another model: node {} is replaced by node {}, and the model itself has {}", index,
                node.replacedBy, plural(own, "node"));
        kernels[node.replacedBy - own].nodes.push_back(index);
    }
    std::erase_if(kernels, [](const Partition& kernel) { return kernel.nodes.empty(); });
    const int all = own + static_cast<int>(kernels.size());
    const bool planFits = std::ranges::all_of(dump.plan, [&](int node) { return node >= 0 && node < all; });
    return assemble(graph, std::move(kernels), verdicts, planFits ? dump.plan : std::vector<int>{});
}

/// An old dump shows only each kernel's tensors.
GraphDelegation fromKernelTensors(const Graph& graph, const DumpedGraph& dump)
{
    std::vector<Partition> kernels;
    for (const auto& [index, node] : dump.nodes) {
        if (index >= std::ssize(graph.nodes) && node.outputs)
            kernels.push_back({.delegateName = node.op, .inputs = node.inputs, .outputs = *node.outputs});
    }
    const bool isComplete = std::ssize(graph.nodes) + std::ssize(kernels) == dump.nodeCount;
    GraphDelegation placed = fromBoundaries(graph, std::move(kernels));
    return isComplete ? placed : assemble(graph, placed.partitions, verdictsFor(graph, Cause::Unknown));
}

} // namespace

std::optional<Delegation> readInterpreterDump(const Model& model, const Lines& lines)
{
    const std::map<int, DumpedGraph> dumps = parseDumps(lines);
    if (dumps.empty())
        return std::nullopt;
    requireFormat(model, &tfLiteFormat);
    Delegation record = emptyRecord(model, "Interpreter dump");
    for (const auto& [index, dump] : dumps) {
        require(index >= 0 && index < std::ssize(model.graphs),
                "it is from another model: it has a subgraph {}, and the model only {}", index,
                plural(std::ssize(model.graphs), "graph"));
        const Graph& graph = model.graphs[index];
        requireSameGraph(graph, dump);
        requireSameTypes(graph, dump);
        const bool isOld = std::ranges::none_of(dump.nodes, [](const auto& entry) { return entry.second.hasStatus; });
        record.graphs[index] = isOld ? fromKernelTensors(graph, dump) : fromStatuses(graph, dump);
        if (std::ssize(dump.nodes) < dump.nodeCount)
            record.notes.push_back(fmt::format("The dump of graph {} is cut off after {} of {} nodes.", index,
                                               dump.nodes.size(), dump.nodeCount));
    }
    return record;
}

} // namespace layerscope::evidence
