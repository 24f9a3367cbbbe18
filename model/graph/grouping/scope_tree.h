#pragma once

#include "model/graph/model.h"

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace layerscope {

/// The scopes of a graph's layers, one inside the other. Blocks that are numbered in a row and have the same operators
/// with weights of the same shapes are a *repeat*: "encoder/layer.0" to "encoder/layer.5" lie in "encoder/layer.0…5".
class ScopeTree {
public:
    /// `mainNode` has the main node of each node's layer. The graph must outlive the tree.
    ScopeTree(const Graph& graph, std::span<const int> mainNode);
    ScopeTree(const ScopeTree&) = delete;
    ScopeTree& operator=(const ScopeTree&) = delete;

    /// "" is around all others.
    std::string_view parentOf(std::string_view scope) const;
    bool isInside(std::string_view scope, std::string_view outer) const;
    /// The number of layers in each scope.
    const std::map<std::string_view, std::int64_t>& sizes() const { return m_sizes; }
    /// 0 for a scope that is no repeat.
    int blocksIn(std::string_view scope) const;

private:
    void addRepeat(std::span<const std::string_view> blocks, std::string name);

    std::map<std::string_view, std::int64_t> m_sizes;
    std::map<std::string, int, std::less<>> m_repeats;
    std::map<std::string_view, std::string_view> m_repeatOfBlock;
};

} // namespace layerscope
