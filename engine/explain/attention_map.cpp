#include "engine/explain/attention_map.h"

#include "engine/kernels/sequence/attention_listener.h"
#include "engine/runtime/executor.h"

#include <algorithm>

namespace layerscope {
namespace {

/// Scaling, masking, and a quantizing pair after each.
constexpr int longestWay = 12;

bool multipliesMatrices(const Node& node)
{
    return node.facts.kind == OpKind::MatrixProduct || node.facts.kind == OpKind::OtherWeighted;
}

/// Follows first readers up to a node that `isGoal`, but through no product. Gives `noIndex` if there is none.
template <class IsGoal>
int downstream(const Graph& graph, int tensor, IsGoal isGoal)
{
    for (int step = 0; step < longestWay && tensor != noIndex; ++step) {
        const std::vector<int>& readers = graph.tensors[tensor].consumers;
        const auto reader =
            std::ranges::find_if(readers, [&](int node) { return graph.nodes[node].facts.kind != OpKind::ReadShape; });
        if (reader == readers.end())
            break;
        const Node& node = graph.nodes[*reader];
        if (isGoal(node))
            return *reader;
        tensor = multipliesMatrices(node) ? noIndex : node.output();
    }
    return noIndex;
}

bool isSoftmax(const Node& node)
{
    return node.facts.kind == OpKind::Softmax;
}

bool followsSoftmax(const Graph& graph, int tensor, int steps)
{
    if (tensor == noIndex || graph.tensors[tensor].producer == noIndex || steps == 0)
        return false;
    const Node& node = graph.nodes[graph.tensors[tensor].producer];
    return isSoftmax(node) || (!multipliesMatrices(node) && followsSoftmax(graph, node.input(0), steps - 1));
}

} // namespace

std::optional<AttentionAxes> attentionAxes(const Shape& scores, const RunTokens& tokens)
{
    if (scores.size() < 3 || tokens.current.empty() || scores[scores.size() - 2] != std::ssize(tokens.current))
        return std::nullopt;
    AttentionAxes axes{tokens.current, tokens.current};
    if (scores.back() != std::ssize(axes.keys))
        axes.keys.insert(axes.keys.begin(), tokens.earlier.begin(), tokens.earlier.end());
    return scores.back() == std::ssize(axes.keys) ? std::optional(std::move(axes)) : std::nullopt;
}

bool holdsAttentionScores(const Graph& graph, int tensor)
{
    if (const int softmax = downstream(graph, tensor, isSoftmax); softmax != noIndex)
        tensor = graph.nodes[softmax].output();
    return followsSoftmax(graph, tensor, longestWay) && downstream(graph, tensor, multipliesMatrices) != noIndex;
}

int fusedAttentionBehind(const Graph& graph, int tensor)
{
    const int producer = graph.tensors[tensor].producer;
    if (producer == noIndex)
        return noIndex;
    const Node& node = graph.nodes[producer];
    return node.facts.kind == OpKind::OtherWeighted && node.output() == tensor ? producer : noIndex;
}

Tensor attentionInside(const ModelPtr& model, NodeId id, const std::function<Tensor(int)>& valueOf)
{
    Executor executor(model);
    RecurrentState state;
    const Tensors operands = executor.gatherOperands(id, state, valueOf);
    AttentionListener listener;
    executor.run(id, operands, state);
    return listener.weights();
}

} // namespace layerscope
