#include "model/graph/grouping/scope_tree.h"

#include "model/base/text.h"
#include "model/graph/grouping/scopes.h"

#include <fmt/format.h>

#include <functional>
#include <optional>
#include <utility>

namespace layerscope {
namespace {

/// A scope's name, around the last number in its last part.
struct NumberedName {
    std::string_view before;
    std::string_view after;
    std::int64_t number = 0;

    auto operator<=>(const NumberedName&) const = default;
};

std::optional<NumberedName> numberedName(std::string_view scope)
{
    constexpr std::string_view digits = "0123456789";
    const std::size_t last = scope.find_last_of(digits);
    if (last == std::string_view::npos || scope.find('/', last) != std::string_view::npos)
        return std::nullopt;
    const std::size_t first = scope.find_last_not_of(digits, last) + 1;
    const std::optional<std::int64_t> number = parseInteger(scope.substr(first, last + 1 - first));
    return number ? std::optional(NumberedName{scope.substr(0, first), scope.substr(last + 1), *number}) : std::nullopt;
}

/// Exporters let the first block compute what all share, so only layers with weights tell whether blocks are alike.
std::size_t signatureOf(const Graph& graph, const Node& node)
{
    if (node.facts.kind < OpKind::Convolution || node.facts.kind > OpKind::OtherWeighted)
        return 0;
    const int weights = node.input(node.facts.weights);
    const Shape shape = weights == noIndex ? Shape() : graph.tensors[weights].shape.value_or(Shape());
    return std::hash<std::string>()(node.op + shapeText(shape));
}

} // namespace

ScopeTree::ScopeTree(const Graph& graph, std::span<const int> mainNode)
{
    // Summed, as branches may be stored in any order.
    std::map<std::string_view, std::size_t> signatures;
    for (const int node : graph.order) {
        if (mainNode[node] != node)
            continue;
        ++m_sizes[""];
        const std::size_t signature = signatureOf(graph, graph.nodes[node]);
        for (std::string_view scope = scopeOf(graph, node); !scope.empty(); scope = parentOfScope(scope)) {
            ++m_sizes[scope];
            signatures[scope] += signature;
        }
    }
    std::map<NumberedName, std::string_view> blocks;
    for (const auto& [scope, signature] : signatures) {
        if (const auto name = numberedName(scope); name && signature != 0 && m_sizes[scope] > 1)
            blocks[*name] = scope;
    }
    for (auto block = blocks.begin(); block != blocks.end();) {
        const NumberedName first = block->first;
        std::vector<std::string_view> alike{block->second};
        const auto continues = [&](const NumberedName& name, std::string_view scope) {
            return name.before == first.before && name.after == first.after &&
                   name.number - first.number == std::ssize(alike) && signatures[scope] == signatures[alike.front()];
        };
        for (++block; block != blocks.end() && continues(block->first, block->second); ++block)
            alike.push_back(block->second);
        if (alike.size() > 1)
            addRepeat(alike, fmt::format("{}{}…{}{}", first.before, first.number, std::prev(block)->first.number,
                                         first.after));
    }
}

void ScopeTree::addRepeat(std::span<const std::string_view> blocks, std::string name)
{
    // A scope of the model's own may have that name.
    if (m_sizes.contains(name))
        return;
    const std::string_view repeat = m_repeats.emplace(std::move(name), static_cast<int>(blocks.size())).first->first;
    for (const std::string_view block : blocks) {
        m_repeatOfBlock[block] = repeat;
        m_sizes[repeat] += m_sizes[block];
    }
}

std::string_view ScopeTree::parentOf(std::string_view scope) const
{
    const auto repeat = m_repeatOfBlock.find(scope);
    return repeat == m_repeatOfBlock.end() ? parentOfScope(scope) : repeat->second;
}

bool ScopeTree::isInside(std::string_view scope, std::string_view outer) const
{
    while (!scope.empty() && scope != outer)
        scope = parentOf(scope);
    return scope == outer;
}

int ScopeTree::blocksIn(std::string_view scope) const
{
    const auto repeat = m_repeats.find(scope);
    return repeat == m_repeats.end() ? 0 : repeat->second;
}

} // namespace layerscope
