#include "views/graph/folding.h"

#include "model/graph/grouping/plumbing.h"
#include "model/graph/grouping/scope_tree.h"
#include "model/graph/grouping/scopes.h"
#include "model/graph/layers.h"

#include <algorithm>
#include <map>
#include <unordered_set>
#include <utility>

namespace layerscope {
namespace {

int firstConsumer(const Graph& graph, const Node& node)
{
    for (const int output : node.outputs) {
        if (output != noIndex && !graph.tensors[output].consumers.empty())
            return graph.tensors[output].consumers.front();
    }
    return noIndex;
}

std::vector<bool> findWeightMakers(const Graph& graph)
{
    std::vector<bool> isResult(graph.nodes.size());
    for (const int output : graph.outputs) {
        if (graph.tensors[output].producer != noIndex)
            isResult[graph.tensors[output].producer] = true;
    }
    std::vector<bool> makesWeights(graph.nodes.size());
    const auto isWeight = [&](int index) {
        if (index == noIndex)
            return true;
        const TensorInfo& tensor = graph.tensors[index];
        return tensor.producer == noIndex ? tensor.constant && !tensor.isVariable : makesWeights[tensor.producer];
    };
    for (const int index : graph.order) {
        const Node& node = graph.nodes[index];
        makesWeights[index] = (!node.inputs.empty() || node.facts.kind == OpKind::Constant) && node.subgraphs.empty() &&
                              !isResult[index] && firstConsumer(graph, node) != noIndex &&
                              std::ranges::all_of(node.inputs, isWeight);
    }
    return makesWeights;
}

int partitionOf(int node, std::span<const int> partitionOfNode)
{
    return std::cmp_less(node, partitionOfNode.size()) ? partitionOfNode[node] : -1;
}

std::vector<int> findMainNodes(const Graph& graph, const std::vector<bool>& makesWeights,
                               const std::vector<bool>& isPlumbing, std::span<const int> partitionOfNode)
{
    const Layers layers = groupIntoLayers(graph);
    std::vector<int> mainNode(graph.nodes.size());
    for (const int node : graph.order)
        mainNode[node] = makesWeights[layers.of(node).node] ? node : layers.of(node).node;
    for (auto node = graph.order.rbegin(); node != graph.order.rend(); ++node) {
        if (!makesWeights[*node] && !isPlumbing[*node])
            continue;
        const int reader = mainNode[firstConsumer(graph, graph.nodes[*node])];
        // Plumbing that runs elsewhere than its reader is part of the story of a delegation.
        if (makesWeights[*node] || partitionOf(*node, partitionOfNode) == partitionOf(reader, partitionOfNode))
            mainNode[*node] = reader;
    }
    return mainNode;
}

std::unordered_set<std::string_view> foldedScopes(const ScopeTree& tree, const Folding& folding)
{
    std::unordered_set<std::string_view> scopes;
    const std::map<std::string_view, std::int64_t>& sizes = tree.sizes();
    for (const auto& [scope, count] : sizes) {
        // A scope that holds most of the graph would fold it into next to nothing.
        const bool isWorthIt = count > 1 && count < sizes.at(tree.parentOf(scope)) && 10 * count < 9 * sizes.at("");
        if (folding.rule.scopes && (isWorthIt || tree.blocksIn(scope) > 0))
            scopes.insert(scope);
    }
    for (const auto& [scope, count] : sizes) {
        // A repeat says more than a scope that holds nothing else.
        if (tree.blocksIn(scope) == 0)
            continue;
        for (auto outer = tree.parentOf(scope); !outer.empty() && sizes.at(outer) == count;
             outer = tree.parentOf(outer))
            scopes.erase(outer);
    }
    for (const std::string& scope : folding.scopes) {
        if (scopes.erase(scope) == 0)
            scopes.insert(scope);
    }
    return scopes;
}

std::string_view outermostOf(const ScopeTree& tree, std::string_view scope,
                             const std::unordered_set<std::string_view>& folded)
{
    std::string_view outermost;
    for (; !scope.empty() && !folded.empty(); scope = tree.parentOf(scope)) {
        if (folded.contains(scope))
            outermost = scope;
    }
    return outermost;
}

} // namespace

Folds foldNodes(const Graph& graph, const Folding& folding, std::span<const int> partitionOfNode)
{
    Folds folds{.indexOfNode = std::vector<int>(graph.nodes.size()), .makesWeights = findWeightMakers(graph)};
    folds.isHidden = findShapePlumbing(graph);
    folds.mainNode = findMainNodes(graph, folds.makesWeights, folds.isHidden, partitionOfNode);
    const auto leaderOf = [&](int node) {
        const int main = folds.mainNode[node];
        return folding.rule.layers != folding.layers.contains(main) ? main : node;
    };

    const ScopeTree tree(graph, folds.mainNode);
    const std::unordered_set<std::string_view> scopes = foldedScopes(tree, folding);
    std::map<std::pair<int, std::string_view>, int> shared;
    for (const int node : graph.order) {
        if (leaderOf(node) != node)
            continue;
        const int partition = partitionOf(node, partitionOfNode);
        const int next = static_cast<int>(folds.all.size());
        CardFold fold{.node = node, .partition = partition};
        int index = next;
        if (partition >= 0 && folding.rule.partitions != folding.partitions.contains(partition)) {
            fold.kind = CardFold::Kind::Partition;
            index = shared.try_emplace({partition, {}}, next).first->second;
        } else if (const auto scope = outermostOf(tree, scopeOf(graph, folds.mainNode[node]), scopes); !scope.empty()) {
            fold.kind = CardFold::Kind::Scope;
            fold.scope = scope;
            fold.blocks = tree.blocksIn(scope);
            index = shared.try_emplace({-1, scope}, next).first->second;
        }
        if (index == next)
            folds.all.push_back(std::move(fold));
        else if (folds.all[index].partition != partition)
            folds.all[index].partition = -1;
        folds.indexOfNode[node] = index;
    }
    for (const int node : graph.order) {
        folds.indexOfNode[node] = folds.indexOfNode[leaderOf(node)];
        folds.all[folds.indexOfNode[node]].nodes.push_back(node);
        folds.isHidden[node] = folds.isHidden[node] && leaderOf(node) != node;
    }
    return folds;
}

std::string scopeAround(const Graph& graph, const Folds& folds, int fold)
{
    const CardFold& own = folds.all[fold];
    if (own.kind == CardFold::Kind::Partition)
        return {};
    const ScopeTree tree(graph, folds.mainNode);
    std::string_view scope = own.scope.empty() ? scopeOf(graph, folds.mainNode[own.node]) : tree.parentOf(own.scope);
    const auto isCompanion = [&](const CardFold& other) {
        return &other != &own && tree.isInside(scopeOf(graph, folds.mainNode[other.node]), scope);
    };
    while (!scope.empty() && std::ranges::none_of(folds.all, isCompanion))
        scope = tree.parentOf(scope);
    return std::string(scope);
}

} // namespace layerscope
