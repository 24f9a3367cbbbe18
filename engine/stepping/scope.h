#pragma once

#include "engine/runtime/calls.h"
#include "engine/stepping/run_state.h"
#include "engine/stepping/step_order.h"
#include "engine/stepping/tensor_store.h"

#include <functional>

namespace layerscope {

/// One run of one graph: how far it has come, and its values, which it computes again if they were dropped.
class Scope {
public:
    /// Gives what a node must read in place of a tensor's own value, or no value.
    using Substitute = std::function<Tensor(const Scope&, int tensor)>;

    struct Setup {
        int graph = 0;
        /// By tensor index: the inputs and captured values.
        Tensors given;
        /// One number for each enclosing loop.
        std::vector<std::int64_t> iterations;
        bool isLoop = false;
        std::int64_t budget = 0;
    };

    Scope(Executor& executor, const StepOrder& order, Setup setup, Substitute substitute);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() = default;

    int graphIndex() const { return m_setup.graph; }
    const Graph& graph() const { return m_executor.model().graphs[m_setup.graph]; }
    const StepOrder& order() const { return m_order; }
    const std::vector<std::int64_t>& iterations() const { return m_setup.iterations; }
    const TensorStore& store() const { return m_store; }

    /// How many nodes have run.
    int position() const { return m_position; }
    bool isAtEnd() const { return m_position == m_order.size(); }
    NodeId nextNode() const { return {m_setup.graph, m_order.nodes[m_position]}; }

    /// Remembers the state that the next node starts from, and gives its operands.
    Tensors beginNode(const RecurrentState& state);
    void makeRoomForOutputs();
    /// Drops what the node that has just run was the last to read.
    void dropUsedUp();
    void finishNode(const Tensors& outputs, NodeRecord record);
    /// Forgets the nodes from `position` on, and gives the state as it was before the first of them.
    RecurrentState rewindTo(int position);

    /// What its node computed or the graph was given; no value for a constant, or before its node has run.
    Tensor ownValue(int tensor);
    /// What a node would read now.
    Tensor read(int tensor, const RecurrentState& state);

    /// Marks what has been computed from this tensor.
    void markStaleAfter(int tensor);
    /// The position of the first stale node, if there is one.
    std::optional<int> firstStale() const { return m_firstStale; }

    ScopeState state() const;

private:
    bool hasRun(int node) const { return node != noIndex && m_records[node].hasRun; }
    bool wasDropped(int tensor) const;
    std::vector<int> positionsToRecompute(int tensor) const;
    Tensor recompute(int tensor);

    Executor& m_executor;
    const StepOrder& m_order;
    Setup m_setup;
    Substitute m_substitute;
    TensorStore m_store;
    int m_position = 0;
    std::optional<int> m_firstStale;
    std::vector<NodeRecord> m_records;
    /// By position.
    std::vector<RecurrentState> m_statesBefore;
};

} // namespace layerscope
