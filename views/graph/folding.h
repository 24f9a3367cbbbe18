#pragma once

#include "model/graph/model.h"

#include <set>
#include <span>

namespace layerscope {

/// What is folded throughout a graph. A partition wins over a scope, and a scope over those inside it.
struct FoldRule {
    /// A layer takes in its QuantizeLinear and DequantizeLinear nodes, the nodes that only make its weights, and its
    /// shape plumbing.
    bool layers = true;
    /// Every name scope that holds several layers, and fewer than the scope around it; and every repeat of blocks.
    bool scopes = false;
    bool partitions = false;

    bool operator==(const FoldRule&) const = default;
};

/// Which nodes of one graph share a card: a rule, and what is drawn against it. A layer goes by its main node.
struct Folding {
    FoldRule rule;
    std::set<int> layers;
    std::set<std::string, std::less<>> scopes;
    std::set<int> partitions;

    bool operator==(const Folding&) const = default;
};

/// The nodes of one card.
struct CardFold {
    enum class Kind : std::uint8_t { Layer, Scope, Partition };

    Kind kind = Kind::Layer;
    /// The main node of its first layer.
    int node = noIndex;
    /// In execution order.
    std::vector<int> nodes;
    std::string scope;
    /// -1 unless all of its layers are in one.
    int partition = -1;
    /// For a scope that is a repeat of blocks, their number.
    int blocks = 0;
};

struct Folds {
    std::vector<CardFold> all;
    std::vector<int> indexOfNode;
    /// For each node, the main node of its layer, whether or not that is folded.
    std::vector<int> mainNode;
    /// For each node, whether it computes from constants alone.
    std::vector<bool> makesWeights;
    /// For each node, whether it is shape plumbing that has been folded away, with its edges.
    std::vector<bool> isHidden;
};

/// `partitionOfNode` is empty without a delegation.
Folds foldNodes(const Graph& graph, const Folding& folding, std::span<const int> partitionOfNode);

/// The innermost scope around a fold that holds more than that fold, or "".
std::string scopeAround(const Graph& graph, const Folds& folds, int fold);

} // namespace layerscope
