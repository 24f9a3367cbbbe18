#pragma once

#include "model/graph/model.h"

#include <optional>
#include <set>
#include <string>
#include <vector>

namespace layerscope {

struct NodeRecord {
    bool hasRun = false;
    /// It ran before something that it depends on was changed.
    bool isStale = false;
    /// It could not run, and its outputs came from the user.
    bool wasSupplied = false;
    float milliseconds = 0;
    /// As `clippedShare` gives it.
    float clippedShare = 0;
};

/// One graph of the call stack.
struct ScopeState {
    int graph = 0;
    /// The main node of the layer that ran last, or `noIndex` before the first.
    int current = noIndex;
    /// The node that runs next, or that is being stepped through; `noIndex` after the last.
    int next = noIndex;
    /// Set in the body or condition of a loop.
    std::optional<std::int64_t> iteration;
    /// By node.
    std::vector<NodeRecord> nodes;
};

/// Where a run stands: a plain value, for views to show.
struct RunState {
    /// Outermost first. Empty while no run is under way.
    std::vector<ScopeState> stack;
    bool isFinished = false;
    /// Counts the inputs fed before this one.
    int invocation = 0;
    /// Tensors that the user has changed.
    std::set<TensorId> changed;

    bool isUnderWay() const { return !stack.empty(); }

    /// The layer that ran last in the innermost graph.
    NodeId current() const { return stack.empty() ? NodeId() : NodeId{stack.back().graph, stack.back().current}; }

    NodeRecord recordOf(NodeId id) const
    {
        for (const ScopeState& scope : stack) {
            if (scope.graph == id.graph && id.node >= 0 && id.node < std::ssize(scope.nodes))
                return scope.nodes[id.node];
        }
        return {};
    }
};

} // namespace layerscope
