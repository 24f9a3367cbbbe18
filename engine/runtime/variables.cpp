#include "engine/operators/registry.h"
#include "engine/runtime/calls.h"

namespace layerscope {
namespace {

/// Handles in different subgraphs name the same variable by its container and name, so the number comes from those.
Tensor handleOf(const Model& model, const Node& wanted)
{
    std::int32_t number = 0;
    for (const Graph& graph : model.graphs) {
        for (const Node& node : graph.nodes) {
            if (node.facts.kind != OpKind::VariableHandle)
                continue;
            if (node.facts.variable == wanted.facts.variable)
                return Tensor::of<std::int32_t>({}, {number}).reinterpreted({ElementType::Resource});
            ++number;
        }
    }
    fail("the variable is not in this model");
}

std::int32_t handleIn(std::span<const Tensor> operands, std::size_t expected)
{
    require(operands.size() == expected, "it has {} inputs, expected {}", operands.size(), expected);
    require(operands[0].type() == ElementType::Resource && operands[0].count() == 1,
            "input 0 is {}, expected a variable handle", nameOf(operands[0].type()));
    return operands[0].values<std::int32_t>()[0];
}

} // namespace

std::optional<Tensors> runVariableNode(const Model& model, NodeId id, std::span<const Tensor> operands,
                                       RecurrentState& state)
{
    const Node& node = model.graphs[id.graph].nodes[id.node];
    const OpKind kind = node.facts.kind;
    if (kind != OpKind::VariableHandle && kind != OpKind::AssignVariable && kind != OpKind::ReadVariable)
        return std::nullopt;
    requireUnderstood(node);
    if (kind == OpKind::VariableHandle)
        return Tensors{handleOf(model, node)};
    if (kind == OpKind::AssignVariable) {
        const std::int32_t handle = handleIn(operands, 2);
        state.resources[handle] = operands[1];
        return Tensors();
    }
    const auto stored = state.resources.find(handleIn(operands, 1));
    require(stored != state.resources.end(), "it reads a variable that has not been assigned");
    return Tensors{stored->second};
}

} // namespace layerscope
