#include "engine/compare/twin/early_bias.h"

#include "engine/precision/roles.h"

#include <algorithm>

namespace layerscope {
namespace {

/// In its float form; null unless it is the main node of the layer that computes the tensor.
const Node* matrixProductOf(const Edits& edits, int tensor)
{
    const int producer = edits.graph().tensors[tensor].producer;
    const Node* node =
        producer == noIndex ? nullptr : &edits.shadow->main().nodes[edits.inlining->layers.of(producer).node];
    return node && node->facts.kind == OpKind::MatrixProduct ? node : nullptr;
}

bool onlyGetsAConstantAdded(const Edits& edits, int tensor)
{
    const Graph& graph = edits.shadow->main();
    const std::vector<int> readers = readersOf(graph, tensor, Past::Conversions);
    return readers.size() == 1 && graph.nodes[readers.front()].facts.kind == OpKind::Add &&
           std::ranges::any_of(graph.nodes[readers.front()].inputs,
                               [&](int input) { return input != noIndex && edits.isFixed[input]; });
}

} // namespace

EarlyBias::EarlyBias(const Edits& model, int measured, const Edits& twin, int twinTensor)
{
    const Node* own = matrixProductOf(model, measured);
    const Node* other = matrixProductOf(twin, twinTensor);
    if (!own || !other || own->input(own->facts.bias) != noIndex || other->input(other->facts.bias) == noIndex ||
        !other->facts.activation.fusedName.empty() || !onlyGetsAConstantAdded(model, measured))
        return;
    const Tensor bias = twin.shadow->main().tensors[other->input(other->facts.bias)].constantValue();
    if (holdsReals(bias) && bias.rank() == 1 && bias.count() > 0 && other->attributes.number("beta", 1) == 1)
        m_bias = realValues(bias);
}

Tensor EarlyBias::added(const Tensor& real, float times) const
{
    if (!m_bias || real.type() != ElementType::Float32)
        return real;
    const std::span<const float> bias = m_bias.values<float>();
    Tensor sums = real.clone();
    std::size_t element = 0;
    for (float& sum : sums.writable<float>())
        sum += times * bias[element++ % bias.size()];
    return sums;
}

} // namespace layerscope
