#pragma once

#include "model/graph/layers.h"

#include <vector>

namespace layerscope {

/// An execution order that keeps each layer's nodes together, so that a step runs one layer.
struct StepOrder {
    std::vector<int> nodes;
    /// By position in `nodes`: the main node of the layer that is being run.
    std::vector<int> layerNode;
    /// By node.
    std::vector<int> positionOf;
    /// By tensor: the position of its last reader, past the end for a graph output, or -1.
    std::vector<int> lastUse;

    int size() const { return static_cast<int>(nodes.size()); }
    /// Whether `position` nodes make up whole layers.
    bool isBetweenLayers(int position) const
    {
        return position == 0 || position == size() || layerNode[position - 1] != layerNode[position];
    }

    int startOfLayerAt(int position) const
    {
        while (!isBetweenLayers(position))
            --position;
        return position;
    }
};

/// Throws for a graph with a cycle.
StepOrder stepOrderOf(const Graph& graph);
/// For an edited graph, which is stepped by the layers of its original.
StepOrder stepOrderOf(const Graph& graph, const Graph& original);

/// By position: the bytes of computed tensors and inputs that must be held while that node runs.
std::vector<std::int64_t> liveBytes(const Graph& graph, const StepOrder& order);

} // namespace layerscope
