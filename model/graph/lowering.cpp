#include "model/graph/lowering.h"

#include "model/base/error.h"

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

bool anyIsNarrow(const Graph& graph, const std::vector<int>& tensors)
{
    return std::ranges::any_of(tensors,
                               [&](int tensor) { return tensor != noIndex && isNarrow(graph.tensors[tensor]); });
}

void requireFloatBorders(const Model& model, const Graph& graph, const Node& node)
{
    bool crosses = anyIsNarrow(graph, node.inputs) || anyIsNarrow(graph, node.outputs);
    for (const int index : node.subgraphs) {
        const Graph& body = model.graphs[index];
        crosses = crosses || anyIsNarrow(body, body.inputs) || anyIsNarrow(body, body.outputs);
    }
    require(!crosses, "a changed precision cannot be written across the border of a subgraph");
}

/// Rows that are gathered from a table of codes get their scale only from the tensor that holds them.
bool movesBareCodes(const Graph& graph, const Node& node)
{
    return node.facts.kind >= OpKind::Identity && node.facts.kind <= OpKind::Concatenate &&
           std::ranges::all_of(node.inputs, [&](int input) {
               return input == noIndex || (isInteger(graph.tensors[input].type) && !graph.tensors[input].quantization);
           });
}

} // namespace

bool isNarrow(const TensorInfo& tensor)
{
    return tensor.quantization ? isInteger(tensor.type) : isSmallFloat(tensor.type) && bitsOf(tensor.type) == 16;
}

int addTensor(Graph& graph, int like, std::string_view role, const Tensor& value)
{
    TensorInfo added{.name = fmt::format("{}_{}_{}", graph.tensors[like].name, role, graph.tensors.size()),
                     .type = value ? value.type() : ElementType::Float32,
                     .shape = value ? value.shape() : graph.tensors[like].shape,
                     .quantization = value.quantization(),
                     .constant = value ? Constant(value) : Constant()};
    graph.tensors.push_back(std::move(added));
    return static_cast<int>(graph.tensors.size()) - 1;
}

std::vector<Node> lowered(Model& model, NodeId id, const Spelling& spelling)
{
    Graph& graph = model.graphs[id.graph];
    Node own = graph.nodes[id.node];
    const Emulation emulation = own.emulation.value_or(Emulation());
    require(!emulation.truncates, "no operator truncates to bfloat16, so it cannot be written");
    if (!own.subgraphs.empty())
        requireFloatBorders(model, graph, own);
    if (!own.subgraphs.empty() || movesBareCodes(graph, own))
        return {own};

    std::vector<Node> steps;
    for (int& input : own.inputs) {
        if (input == noIndex || !isNarrow(graph.tensors[input]))
            continue;
        require(!graph.tensors[input].isVariable, "a changed precision of recurrent state cannot be written");
        const int stored = std::exchange(input, addTensor(graph, input, "real"));
        if (std::optional<Node> widening = spelling.widen(stored, input))
            steps.push_back(std::move(*widening));
    }

    // From the end backward, as each step gives the one before it a new tensor to write.
    std::vector<Node> after;
    for (int& output : own.outputs) {
        if (output != noIndex && isNarrow(graph.tensors[output])) {
            const int stored = std::exchange(output, addTensor(graph, output, "real"));
            after.push_back(spelling.narrow(output, stored));
        }
    }
    if (own.output() != noIndex && (std::isfinite(emulation.lowest) || std::isfinite(emulation.highest))) {
        const int limited = std::exchange(own.outputs[0], addTensor(graph, own.output(), "unlimited"));
        after.push_back(spelling.limit(own.output(), limited, emulation));
    }
    steps.push_back(std::move(own));
    steps.insert(steps.end(), after.rbegin(), after.rend());
    return steps;
}

} // namespace layerscope
