#include "model/writing/steps.h"

#include <algorithm>
#include <map>
#include <ranges>

namespace layerscope {
namespace {

void insertAll(std::set<int>& set, const std::vector<int>& tensors)
{
    set.insert(tensors.begin(), tensors.end());
}

void addTensorsOf(const Node& node, std::set<int>& used)
{
    for (const auto* tensors : {&node.inputs, &node.outputs, &node.intermediates, &node.captured})
        insertAll(used, *tensors);
}

} // namespace

void dropCopies(std::vector<WrittenNode>& steps, const std::set<std::size_t>& copies, const Cut& cut)
{
    // Subgraphs know what they capture by its name.
    std::set<int> ends(cut.outputs.begin(), cut.outputs.end());
    std::set<int> computed;
    for (const WrittenNode& step : steps) {
        insertAll(ends, step.node.captured);
        insertAll(computed, step.node.outputs);
    }
    std::map<int, int> replacements;
    const auto replaced = [&](int tensor) {
        while (replacements.contains(tensor))
            tensor = replacements[tensor];
        return tensor;
    };

    std::vector<WrittenNode> kept;
    for (std::size_t position = 0; position < steps.size(); ++position) {
        const int from = replaced(steps[position].node.input(0));
        const int to = steps[position].node.output();
        if (copies.contains(position) && from != to && !ends.contains(to))
            replacements.try_emplace(to, from);
        else if (copies.contains(position) && from != to && !ends.contains(from) && computed.contains(from))
            replacements.try_emplace(from, to);
        else
            kept.push_back(std::move(steps[position]));
    }
    for (WrittenNode& step : kept) {
        for (auto* tensors : {&step.node.inputs, &step.node.outputs})
            std::ranges::transform(*tensors, tensors->begin(), replaced);
    }
    steps = std::move(kept);
}

void dropUnread(std::vector<WrittenNode>& steps, const Graph& original, const Cut& cut)
{
    std::set<int> wasRead;
    for (const Node& node : original.nodes)
        insertAll(wasRead, node.operands());
    std::multiset<int> reads(cut.outputs.begin(), cut.outputs.end());
    for (const WrittenNode& step : steps)
        std::ranges::copy(step.node.operands(), std::inserter(reads, reads.end()));
    const auto anyIn = [](const auto& set, const std::vector<int>& tensors) {
        return std::ranges::any_of(tensors, [&](int tensor) { return tensor != noIndex && set.contains(tensor); });
    };

    std::vector<WrittenNode> kept;
    for (WrittenNode& step : steps | std::views::reverse) {
        const bool hadReaders = step.origin == noIndex || anyIn(wasRead, original.nodes[step.origin].outputs);
        if (!hadReaders || !step.node.subgraphs.empty() || anyIn(reads, step.node.outputs)) {
            kept.push_back(std::move(step));
            continue;
        }
        for (const int operand : step.node.operands())
            reads.erase(reads.find(operand));
    }
    std::ranges::reverse(kept);
    steps = std::move(kept);
}

std::vector<bool> findAbandoned(const Graph& graph, const std::vector<WrittenNode>& steps, const Graph& original)
{
    std::set<int> wasUsed;
    for (const Node& node : original.nodes)
        addTensorsOf(node, wasUsed);
    std::set<int> isUsed(graph.inputs.begin(), graph.inputs.end());
    insertAll(isUsed, graph.outputs);
    for (const WrittenNode& step : steps)
        addTensorsOf(step.node, isUsed);

    std::vector<bool> isAbandoned;
    for (int tensor = 0; tensor < std::ssize(graph.tensors); ++tensor) {
        const bool isAdded = tensor >= std::ssize(original.tensors);
        isAbandoned.push_back((isAdded || wasUsed.contains(tensor)) && !isUsed.contains(tensor));
    }
    return isAbandoned;
}

} // namespace layerscope
