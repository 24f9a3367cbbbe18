#include "engine/delegation/partitioner.h"

#include "model/base/text.h"
#include "model/formats/onnx/format.h"
#include "model/formats/tflite/format.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <deque>
#include <numeric>
#include <ranges>
#include <set>
#include <utility>

namespace layerscope {
namespace {

/// An entry of the execution plan: a node, a QDQ unit, or an earlier delegate's kernel.
struct Step {
    std::vector<int> nodes;
    /// An index into the partitions, for a kernel.
    int partition = noIndex;
};

using Plan = std::vector<Step>;

/// Steps of one kind that run together, by their positions in the plan.
struct Subset {
    bool isSupported = false;
    std::vector<int> steps;
};

bool hasSideEffect(const Graph& graph, const Node& node)
{
    const auto isResource = [&](int tensor) {
        return tensor != noIndex && graph.tensors[tensor].type == ElementType::Resource;
    };
    return node.op == "IF" || node.op == "WHILE" || node.op == "CALL_ONCE" ||
           std::ranges::any_of(node.inputs, isResource) || std::ranges::any_of(node.outputs, isResource);
}

/// Which steps wait for which: for their tensors, and for side effects, which keep their order.
class Dependencies {
public:
    Dependencies(const Graph& graph, const Plan& plan) : m_waiting(plan.size()), m_successors(plan.size())
    {
        std::vector<int> stepOfNode(graph.nodes.size());
        for (int step = 0; step < std::ssize(plan); ++step) {
            for (const int node : plan[step].nodes)
                stepOfNode[node] = step;
        }
        int lastEffect = noIndex;
        for (int step = 0; step < std::ssize(plan); ++step) {
            for (const int node : plan[step].nodes) {
                for (const int tensor : graph.nodes[node].operands()) {
                    const TensorInfo* info = tensor == noIndex ? nullptr : &graph.tensors[tensor];
                    if (info != nullptr && info->producer != noIndex && !info->constant)
                        link(stepOfNode[info->producer], step);
                }
                if (hasSideEffect(graph, graph.nodes[node]))
                    link(std::exchange(lastEffect, step), step);
            }
        }
    }

    std::vector<int> readyAtStart() const
    {
        std::vector<int> ready;
        for (int step = 0; step < std::ssize(m_waiting); ++step) {
            if (m_waiting[step] == 0)
                ready.push_back(step);
        }
        return ready;
    }

    const std::vector<int>& successorsOf(int step) const { return m_successors[step]; }

    /// The steps that become ready.
    std::vector<int> finish(int step)
    {
        std::vector<int> ready;
        for (const int successor : m_successors[step]) {
            if (--m_waiting[successor] == 0)
                ready.push_back(successor);
        }
        return ready;
    }

    /// Steps that wait on a cycle, once all others are finished.
    Subset neverReady() const
    {
        Subset stuck;
        for (int step = 0; step < std::ssize(m_waiting); ++step) {
            if (m_waiting[step] > 0)
                stuck.steps.push_back(step);
        }
        return stuck;
    }

private:
    void link(int before, int after)
    {
        if (before == noIndex || before == after)
            return;
        m_successors[before].push_back(after);
        ++m_waiting[after];
    }

    std::vector<int> m_waiting;
    std::vector<std::vector<int>> m_successors;
};

/// The first ready step fixes a subset's kind, and every step of that kind that is or becomes ready joins it.
std::vector<Subset> splitAsTfLite(Dependencies dependencies, const std::vector<bool>& isSupported)
{
    std::array<std::set<int>, 2> readyOfKind;
    const auto enqueue = [&](const std::vector<int>& steps) {
        for (const int step : steps)
            readyOfKind[isSupported[step] ? 1 : 0].insert(step);
    };
    enqueue(dependencies.readyAtStart());
    const auto& [refused, supported] = readyOfKind;
    std::vector<Subset> subsets;
    while (!refused.empty() || !supported.empty()) {
        Subset subset{.isSupported = refused.empty() || (!supported.empty() && *supported.begin() < *refused.begin())};
        std::set<int>& ready = readyOfKind[subset.isSupported ? 1 : 0];
        while (!ready.empty()) {
            subset.steps.push_back(ready.extract(ready.begin()).value());
            enqueue(dependencies.finish(subset.steps.back()));
        }
        subsets.push_back(std::move(subset));
    }
    subsets.push_back(dependencies.neverReady());
    return subsets;
}

/// A refused step is put off only if it reads the open group; any other is passed without closing the group.
std::vector<Subset> splitAsOnnxRuntime(Dependencies dependencies, const std::vector<bool>& isSupported)
{
    std::vector<Subset> subsets;
    for (std::vector<int> deferred = dependencies.readyAtStart(); !deferred.empty();) {
        std::deque<int> queue(deferred.begin(), deferred.end());
        deferred.clear();
        Subset passed;
        Subset group{.isSupported = true};
        std::set<int> readsGroup;
        for (; !queue.empty(); queue.pop_front()) {
            const int step = queue.front();
            if (!isSupported[step] && readsGroup.contains(step)) {
                deferred.push_back(step);
                continue;
            }
            (isSupported[step] ? group : passed).steps.push_back(step);
            if (isSupported[step])
                readsGroup.insert(dependencies.successorsOf(step).begin(), dependencies.successorsOf(step).end());
            std::ranges::copy(dependencies.finish(step), std::back_inserter(queue));
        }
        subsets.push_back(std::move(passed));
        if (!group.steps.empty())
            subsets.push_back(std::move(group));
    }
    subsets.push_back(dependencies.neverReady());
    return subsets;
}

/// One step for each leader, with the nodes that follow it.
Plan planOf(const std::vector<int>& leaders)
{
    Plan plan(leaders.size());
    for (int node = 0; node < std::ssize(leaders); ++node)
        plan[leaders[node]].nodes.push_back(node);
    std::erase_if(plan, [](const Step& step) { return step.nodes.empty(); });
    return plan;
}

std::vector<int> eachAlone(const Graph& graph)
{
    std::vector<int> leaders(graph.nodes.size());
    std::iota(leaders.begin(), leaders.end(), 0);
    return leaders;
}

std::vector<int> nodeIndicesOf(const Graph& graph, const Plan& plan)
{
    std::vector<int> indices;
    for (const Step& step : plan) {
        if (step.partition == noIndex)
            indices.insert(indices.end(), step.nodes.begin(), step.nodes.end());
        else
            indices.push_back(static_cast<int>(graph.nodes.size()) + step.partition);
    }
    return indices;
}

/// One delegate's turn.
class Claim {
public:
    Claim(const Graph& graph, const ModelFormat* format, const Plan& plan, const Offer& offer)
        : m_graph(graph), m_format(format), m_plan(plan), m_offer(offer), m_verdicts(offer.verdicts)
    {
    }

    /// The new plan. The new kernels are appended to `partitions`.
    Plan apply(const std::vector<int>& leaders, std::vector<Partition>& partitions)
    {
        followLeaders(leaders);
        if (m_format == &tfLiteFormat)
            holdBackSharedWeights();
        if (m_offer.grouping.foldsOnlyIfWhole)
            holdBackAllWeights();
        if (!m_offer.grouping.neverAlone.empty())
            dropLoneNodes(leaders);
        applyLimits(split());
        Plan next;
        for (const Subset& subset : split()) {
            if (subset.isSupported) {
                next.push_back({nodesOf(subset), static_cast<int>(partitions.size())});
                partitions.push_back({.delegateName = m_offer.delegateName, .nodes = next.back().nodes});
                continue;
            }
            refuse(subset, Cause::Stranded, "stranded behind a cycle in the graph");
            for (const int step : subset.steps)
                next.push_back(m_plan[step]);
        }
        return next;
    }

    const std::vector<Verdict>& verdicts() const { return m_verdicts; }

private:
    bool isRefused(int node) const { return m_verdicts[node].cause != Cause::None; }

    void followLeaders(const std::vector<int>& leaders)
    {
        for (int node = 0; node < std::ssize(leaders); ++node) {
            if (leaders[node] != node && m_verdicts[node].cause == Cause::Denied)
                m_verdicts[leaders[node]] = m_verdicts[node];
        }
        for (int node = 0; node < std::ssize(leaders); ++node) {
            const int leader = leaders[node];
            if (leader == node || m_verdicts[node].cause == Cause::Denied)
                continue;
            m_verdicts[node] = {};
            if (isRefused(leader))
                m_verdicts[node] = {Cause::Stranded, fmt::format("stays with {}", nodeLabel(m_graph, leader))};
        }
    }

    void holdBackSharedWeights()
    {
        for (int node = 0; node < std::ssize(m_verdicts); ++node) {
            if (!m_verdicts[node].isFolded || isRefused(node))
                continue;
            for (const int reader : m_graph.tensors[m_graph.nodes[node].outputs[0]].consumers) {
                if (m_offer.verdicts[reader].cause != Cause::None && !isRefused(node))
                    m_verdicts[node] = {Cause::Stranded, fmt::format("stranded: it unpacks weights for {} on the CPU",
                                                                     nodeLabel(m_graph, reader))};
            }
        }
    }

    void holdBackAllWeights()
    {
        if (std::ranges::all_of(m_offer.verdicts, [](const Verdict& verdict) { return verdict.cause == Cause::None; }))
            return;
        for (Verdict& verdict : m_verdicts) {
            if (verdict.isFolded && verdict.cause == Cause::None)
                verdict = {Cause::Stranded, "stranded: the target unpacks weights only if it takes the whole graph"};
        }
    }

    void dropLoneNodes(const std::vector<int>& leaders)
    {
        for (const Subset& subset : split()) {
            if (!subset.isSupported || subset.steps.size() != 1)
                continue;
            const int node = leaders[m_plan[subset.steps.front()].nodes.front()];
            if (m_offer.grouping.neverAlone.contains(m_graph.nodes[node].qualifiedOp()))
                refuse(subset, Cause::Dropped,
                       fmt::format("supported, but the target makes no partition of {} alone", m_graph.nodes[node].op));
        }
    }

    std::vector<Subset> split() const
    {
        std::vector<bool> isSupported;
        for (const Step& step : m_plan)
            isSupported.push_back(step.partition == noIndex && !isRefused(step.nodes.front()));
        return (m_format == &tfLiteFormat ? splitAsTfLite : splitAsOnnxRuntime)({m_graph, m_plan}, isSupported);
    }

    std::vector<int> nodesOf(const Subset& subset) const
    {
        std::vector<int> nodes;
        for (const int step : subset.steps)
            nodes.insert(nodes.end(), m_plan[step].nodes.begin(), m_plan[step].nodes.end());
        return nodes;
    }

    std::int64_t sizeOf(const Subset& subset) const
    {
        return std::ranges::count_if(nodesOf(subset), [&](int node) { return !m_verdicts[node].isFolded; });
    }

    void refuse(const Subset& subset, Cause cause, const std::string& reason)
    {
        for (const int node : nodesOf(subset)) {
            if (!isRefused(node))
                m_verdicts[node] = {cause, reason};
        }
    }

    /// The refusal that ends the partition before `position`.
    std::string refusalBefore(const std::vector<Subset>& subsets, std::size_t position) const
    {
        for (const int node : nodesOf(subsets[std::min(position + 1, subsets.size() - 1)])) {
            if (m_offer.verdicts[node].cause != Cause::None)
                return nodeLabel(m_graph, node);
        }
        return "an earlier refusal";
    }

    void applyLimits(const std::vector<Subset>& subsets)
    {
        const PartitionLimits& limits = m_offer.limits;
        std::vector<std::pair<std::int64_t, std::size_t>> ranked;
        for (std::size_t position = 0; position < subsets.size(); ++position) {
            if (subsets[position].isSupported)
                ranked.emplace_back(sizeOf(subsets[position]), position);
        }
        if (!limits.keepsFirst)
            std::ranges::stable_sort(ranked, [](const auto& a, const auto& b) { return a.first > b.first; });
        int kept = 0;
        std::string cut;
        for (const auto& [size, position] : ranked) {
            const std::string dropped =
                fmt::format("supported, but its partition of {} was dropped", plural(size, "node"));
            if (size < limits.minNodes) {
                refuse(subsets[position], Cause::Dropped,
                       fmt::format("{}; the target wants at least {}", dropped, limits.minNodes));
            } else if (limits.maxPartitions == 0 || kept < limits.maxPartitions) {
                if (++kept == limits.maxPartitions)
                    cut = refusalBefore(subsets, position);
            } else if (limits.keepsFirst) {
                refuse(subsets[position], Cause::Stranded,
                       fmt::format("supported, but stranded behind {}; the target takes {}", cut,
                                   plural(kept, "partition")));
            } else {
                refuse(subsets[position], Cause::Dropped,
                       fmt::format("{}; the target keeps the largest {}", dropped, plural(kept, "partition")));
            }
        }
    }

    const Graph& m_graph;
    const ModelFormat* m_format;
    const Plan& m_plan;
    const Offer& m_offer;
    std::vector<Verdict> m_verdicts;
};

void findBoundary(const Graph& graph, const std::vector<int>& partitionOfNode, int index, Partition& partition)
{
    const auto isOutside = [&](int node) { return node == noIndex || partitionOfNode[node] != index; };
    std::set<int> inputs;
    std::set<int> outputs;
    for (const int node : partition.nodes) {
        for (const int tensor : graph.nodes[node].operands()) {
            if (tensor != noIndex && isOutside(graph.tensors[tensor].producer))
                inputs.insert(tensor);
        }
        for (const int tensor : graph.nodes[node].outputs) {
            if (tensor != noIndex && (std::ranges::any_of(graph.tensors[tensor].consumers, isOutside) ||
                                      std::ranges::find(graph.outputs, tensor) != graph.outputs.end()))
                outputs.insert(tensor);
        }
    }
    partition.inputs.assign(inputs.begin(), inputs.end());
    partition.outputs.assign(outputs.begin(), outputs.end());
}

std::vector<int> planByData(const Graph& graph, const GraphDelegation& delegation)
{
    std::vector<int> leaders = eachAlone(graph);
    for (const Partition& partition : delegation.partitions) {
        for (const int node : partition.nodes)
            leaders[node] = partition.nodes.front();
    }
    const Plan steps = planOf(leaders);
    Plan ordered;
    for (const Subset& subset : splitAsTfLite({graph, steps}, std::vector<bool>(steps.size()))) {
        for (const int step : subset.steps)
            ordered.push_back({steps[step].nodes, delegation.partitionOfNode[steps[step].nodes.front()]});
    }
    return nodeIndicesOf(graph, ordered);
}

std::vector<int> unitLeaders(const Graph& graph, const Offer& offer)
{
    std::vector<int> leaders = eachAlone(graph);
    std::vector<std::size_t> positions(graph.nodes.size());
    const auto isFolded = [&](int node) { return !offer.verdicts.empty() && offer.verdicts[node].isFolded; };
    const auto runnable = std::span(graph.order).first(graph.order.size() - graph.nodesInCycles);
    for (std::size_t position = 0; position < graph.order.size(); ++position)
        positions[graph.order[position]] = position;
    for (const int index : runnable) {
        const Node& node = graph.nodes[index];
        if (node.op != "QuantizeLinear" || node.input(0) == noIndex || isFolded(index))
            continue;
        const TensorInfo& source = graph.tensors[node.input(0)];
        if (source.producer != noIndex && !source.constant && source.consumers.size() == 1 &&
            !isFolded(source.producer) && !offer.outsideUnits.contains(source.producer))
            leaders[index] = leaders[source.producer];
    }
    for (const int index : runnable | std::views::reverse) {
        const Node& node = graph.nodes[index];
        if (node.output() == noIndex || graph.tensors[node.output()].consumers.empty())
            continue;
        const std::vector<int>& readers = graph.tensors[node.output()].consumers;
        const bool opensUnit =
            node.op == "DequantizeLinear" && readers.size() == 1 && !offer.outsideUnits.contains(readers.front());
        // The earliest reader, so that no step waits for a later one.
        if (node.op == "Constant" || isFolded(index) || opensUnit)
            leaders[index] =
                leaders[std::ranges::min(readers, {}, [&](int reader) { return positions[leaders[reader]]; })];
    }
    return leaders;
}

/// For a node that nothing needs, the earliest node that ignores its result, so that no step waits for a later one.
/// Any other node stands for itself.
std::vector<int> ignoringReaders(const Graph& graph, const Offer& offer)
{
    std::vector<int> leaders = eachAlone(graph);
    std::vector<bool> isNeeded(graph.tensors.size());
    for (const int output : graph.outputs)
        isNeeded[output] = true;
    std::vector<std::size_t> positions(graph.nodes.size());
    for (std::size_t position = graph.order.size(); position-- > 0;) {
        const int index = graph.order[position];
        const Node& node = graph.nodes[index];
        const Cause cause = offer.verdicts[index].cause;
        positions[index] = position;
        const int output = node.outputs.size() == 1 ? node.outputs[0] : noIndex;
        if (output != noIndex && !isNeeded[output] && !graph.tensors[output].consumers.empty() &&
            cause != Cause::Denied && !hasSideEffect(graph, node)) {
            const auto positionOfLeader = [&](int reader) { return positions[leaders[reader]]; };
            leaders[index] = leaders[std::ranges::min(graph.tensors[output].consumers, {}, positionOfLeader)];
            continue;
        }
        const bool readsOnlyFirst =
            cause == Cause::None && offer.grouping.ignoresShapeInput.contains(node.qualifiedOp());
        for (const int operand : readsOnlyFirst ? std::vector{node.input(0)} : node.operands()) {
            if (operand != noIndex)
                isNeeded[operand] = true;
        }
    }
    return leaders;
}

} // namespace

std::vector<int> leadersOf(const Graph& graph, const ModelFormat* format, const Offer& offer)
{
    std::vector<int> leaders = format == &onnxFormat && !offer.isRecord ? unitLeaders(graph, offer) : eachAlone(graph);
    if (offer.grouping.ignoresShapeInput.empty() || graph.nodesInCycles > 0)
        return leaders;
    const std::vector<int> readers = ignoringReaders(graph, offer);
    for (std::size_t node = 0; node < leaders.size(); ++node)
        leaders[node] = leaders[readers[node]];
    return leaders;
}

GraphDelegation partition(const Graph& graph, const ModelFormat* format, std::span<const Offer> offers)
{
    const std::vector<int> leaders = leadersOf(graph, format, offers.front());
    Plan plan = planOf(leaders);
    std::vector<Partition> partitions;
    std::vector<Verdict> verdicts(graph.nodes.size());
    for (const Offer& offer : offers) {
        Claim claim(graph, format, plan, offer);
        Plan next = claim.apply(leaders, partitions);
        for (std::size_t node = 0; node < verdicts.size(); ++node) {
            const Verdict& latest = claim.verdicts()[node];
            if (offers.size() == 1)
                verdicts[node] = latest;
            else if (&offer == &offers.front())
                verdicts[node] = {latest.cause, fmt::format("{}: {}", offer.title, latest.reason)};
            else
                verdicts[node].reason += fmt::format(". {}: {}", offer.title, latest.reason);
        }
        plan = std::move(next);
    }
    return assemble(graph, std::move(partitions), verdicts, nodeIndicesOf(graph, plan));
}

GraphDelegation assemble(const Graph& graph, std::vector<Partition> partitions, const std::vector<Verdict>& verdicts,
                         std::vector<int> plan)
{
    const std::size_t own = graph.nodes.size();
    const std::size_t all = own + partitions.size();
    GraphDelegation result{.hasDelegateApplied = !partitions.empty(),
                           .isNodeDelegated = std::vector<bool>(all),
                           .replacedByNode = std::vector<int>(all, noIndex),
                           .reasons = std::vector<std::string>(all),
                           .partitionOfNode = std::vector<int>(own, noIndex),
                           .partitions = std::move(partitions),
                           .causes = std::vector<Cause>(own)};
    for (int index = 0; index < std::ssize(result.partitions); ++index) {
        Partition& partition = result.partitions[index];
        partition.delegateNode = static_cast<int>(own) + index;
        std::ranges::sort(partition.nodes);
        for (const int node : partition.nodes) {
            result.isNodeDelegated[node] = true;
            result.replacedByNode[node] = partition.delegateNode;
            result.partitionOfNode[node] = index;
        }
        findBoundary(graph, result.partitionOfNode, index, partition);
    }
    for (std::size_t node = 0; node < own; ++node) {
        if (!result.isNodeDelegated[node]) {
            result.causes[node] = verdicts[node].cause;
            result.reasons[node] = verdicts[node].reason;
        }
    }
    result.executionPlan = plan.empty() ? planByData(graph, result) : std::move(plan);
    return result;
}

} // namespace layerscope
