#include "views/graph/folding.h"

#include "model/graph/layers.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace layerscope {
namespace {

std::string_view parentOf(std::string_view scope)
{
    const std::size_t slash = scope.rfind('/');
    return slash == std::string_view::npos ? std::string_view() : scope.substr(0, slash);
}

bool isInside(std::string_view scope, std::string_view outer)
{
    return scope.starts_with(outer) && (scope.size() == outer.size() || scope[outer.size()] == '/');
}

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

std::vector<int> findMainNodes(const Graph& graph, const std::vector<bool>& makesWeights)
{
    const Layers layers = groupIntoLayers(graph);
    std::vector<int> mainNode(graph.nodes.size());
    for (const int node : graph.order)
        mainNode[node] = makesWeights[layers.of(node).node] ? node : layers.of(node).node;
    for (auto node = graph.order.rbegin(); node != graph.order.rend(); ++node) {
        if (makesWeights[*node])
            mainNode[*node] = mainNode[firstConsumer(graph, graph.nodes[*node])];
    }
    return mainNode;
}

std::unordered_set<std::string_view> foldedScopes(const Graph& graph, const Folding& folding,
                                                  const std::vector<int>& mainNode)
{
    std::unordered_map<std::string_view, std::int64_t> layersIn;
    for (const int node : graph.order) {
        if (!folding.rule.scopes || mainNode[node] != node)
            continue;
        ++layersIn[""];
        for (std::string_view scope = scopeOf(graph, node); !scope.empty(); scope = parentOf(scope))
            ++layersIn[scope];
    }
    std::unordered_set<std::string_view> scopes;
    for (const auto& [scope, count] : layersIn) {
        // A scope that holds most of the graph would fold it into next to nothing.
        if (count > 1 && count < layersIn.at(parentOf(scope)) && 10 * count < 9 * layersIn.at(""))
            scopes.insert(scope);
    }
    for (const std::string& scope : folding.scopes) {
        if (scopes.erase(scope) == 0)
            scopes.insert(scope);
    }
    return scopes;
}

std::string_view outermostOf(std::string_view scope, const std::unordered_set<std::string_view>& folded)
{
    std::string_view outermost;
    for (; !scope.empty() && !folded.empty(); scope = parentOf(scope)) {
        if (folded.contains(scope))
            outermost = scope;
    }
    return outermost;
}

} // namespace

Folds foldNodes(const Graph& graph, const Folding& folding, std::span<const int> partitionOfNode)
{
    Folds folds{.indexOfNode = std::vector<int>(graph.nodes.size()), .makesWeights = findWeightMakers(graph)};
    folds.mainNode = findMainNodes(graph, folds.makesWeights);
    const auto leaderOf = [&](int node) {
        const int main = folds.mainNode[node];
        return folding.rule.layers != folding.layers.contains(main) ? main : node;
    };

    const std::unordered_set<std::string_view> scopes = foldedScopes(graph, folding, folds.mainNode);
    std::map<std::pair<int, std::string_view>, int> shared;
    for (const int node : graph.order) {
        if (leaderOf(node) != node)
            continue;
        const int partition = std::cmp_less(node, partitionOfNode.size()) ? partitionOfNode[node] : -1;
        const int next = static_cast<int>(folds.all.size());
        CardFold fold{.node = node, .partition = partition};
        int index = next;
        if (partition >= 0 && folding.rule.partitions != folding.partitions.contains(partition)) {
            fold.kind = CardFold::Kind::Partition;
            index = shared.try_emplace({partition, {}}, next).first->second;
        } else if (const auto scope = outermostOf(scopeOf(graph, folds.mainNode[node]), scopes); !scope.empty()) {
            fold.kind = CardFold::Kind::Scope;
            fold.scope = scope;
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
    }
    return folds;
}

std::string_view scopeOf(const Graph& graph, int node)
{
    const Node& entry = graph.nodes[node];
    std::string_view name = entry.name;
    if (name.find('/') == std::string_view::npos && !entry.outputs.empty() && entry.outputs.front() != noIndex)
        name = graph.tensors[entry.outputs.front()].name;
    // The TFLite converter joins the names of the operations that it fuses.
    name = name.substr(0, name.find(';'));
    return parentOf(name.starts_with('/') ? name.substr(1) : name);
}

std::string scopeAround(const Graph& graph, const Folds& folds, int fold)
{
    const CardFold& own = folds.all[fold];
    if (own.kind == CardFold::Kind::Partition)
        return {};
    std::string_view scope = own.scope.empty() ? scopeOf(graph, folds.mainNode[own.node]) : parentOf(own.scope);
    const auto isCompanion = [&](const CardFold& other) {
        return &other != &own && isInside(scopeOf(graph, folds.mainNode[other.node]), scope);
    };
    while (!scope.empty() && std::ranges::none_of(folds.all, isCompanion))
        scope = parentOf(scope);
    return std::string(scope);
}

} // namespace layerscope
