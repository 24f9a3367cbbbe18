#pragma once

#include "engine/runtime/executor.h"

#include <memory>
#include <optional>
#include <span>
#include <string_view>

namespace layerscope {

/// A subgraph that a control-flow node wants run.
struct BodyRun {
    int graph = noIndex;
    Tensors inputs;
    /// Set inside a loop.
    std::optional<std::int64_t> iteration;
};

/// A control-flow node as a sequence of subgraph runs, so that it can be run at once or stepped through.
class Call {
public:
    Call() = default;
    virtual ~Call() = default;
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;

    /// Given the outputs of the previous run (none at first), the next one; nothing once the node is done.
    virtual std::optional<BodyRun> next(Tensors previous) = 0;
    virtual Tensors results() = 0;
};

/// Null unless the node runs subgraphs. `operands` are those of `Node::operands`.
std::unique_ptr<Call> beginCall(const Model& model, NodeId id, std::span<const Tensor> operands, RecurrentState& state);

/// For a node that runs a subgraph at most once: the position of the input that becomes the subgraph's first.
std::optional<std::size_t> firstArgumentOf(const Node& node);

/// The values that a body starts from: its inputs, and what it captures from the calling node's operands.
Tensors bodyValues(const Model& model, NodeId caller, std::span<const Tensor> operands, const BodyRun& body);

/// Carries out the nodes that name, read and assign variables; nothing for any other node.
std::optional<Tensors> runVariableNode(const Model& model, NodeId id, std::span<const Tensor> operands,
                                       RecurrentState& state);

} // namespace layerscope
