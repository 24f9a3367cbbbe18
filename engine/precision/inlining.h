#pragma once

#include "model/graph/layers.h"

#include <map>

namespace layerscope {

/// The part of an inlined graph that one of the model's graphs became. Its indices are the inlined ones.
struct Body {
    /// `noIndex` for a graph that the main one never calls.
    int firstNode = noIndex;
    int firstTensor = noIndex;
    /// The nodes that run it.
    std::vector<int> callers;
    /// Its own nodes and layers, in execution order.
    std::vector<int> order;
    std::vector<std::size_t> layers;
    /// Empty where it reads its caller's operands directly.
    std::vector<int> inputs;
    std::vector<int> outputs;
    /// Its own tensors, and those around it that its nodes read.
    std::vector<int> tensors;
    /// By the graph's own index of a tensor, the inlined one.
    std::vector<int> places;
};

/// A model's branches, loop bodies and functions laid out in its main graph, so that one index names any node or
/// tensor. The main graph keeps its indices. A body comes before the node that runs it, which reads its outputs.
struct Inlining {
    Model source;
    /// By the index of the graph.
    std::vector<Body> bodies;
    std::vector<NodeId> nodeIds;
    std::vector<TensorId> tensorIds;
    Layers layers;
    /// Both ways: the tensors that hold one value on either side of a call.
    std::multimap<int, int> handedOver;

    int graphOf(int node) const { return nodeIds[node].graph; }
    /// Throws, saying why, if the main graph runs no such node.
    int nodeAt(NodeId id) const;
};

/// The model whose main graph is the inlined one, and the way back to the indices of `model`.
std::pair<Model, Inlining> inlineSubgraphs(const Model& model);

} // namespace layerscope
