#include "engine/explain/unpacked_weights.h"

#include "engine/kernels/movement/strided_copy.h"
#include "engine/operators/registry.h"
#include "engine/operators/shared/product.h"
#include "model/graph/model_format.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <vector>

namespace layerscope {
namespace {

/// As the engine's own kernel reads them.
Tensor decodedWeights(const Model& model, NodeId id)
{
    const Graph& graph = model.graphs[id.graph];
    const Node& node = graph.nodes[id.node];
    const OpDefinition* definition = findOperator(model.format, node);
    if (definition == nullptr || definition->describe == nullptr)
        return {};
    Tensors inputs;
    std::vector<Operand> operands;
    for (const int input : node.inputs) {
        Tensor value = input == noIndex ? Tensor() : graph.tensors[input].constantValue();
        if (operands.size() == node.facts.data)
            value = Tensor::zeros({ElementType::Float32, {1, node.attributes.integer("K")}});
        require(value || input == noIndex, "the scales are computed in the run");
        value = isHalf(value.type()) ? convert(value, ElementType::Float32) : value;
        inputs.push_back(value);
        operands.push_back({value.spec(), [value] { return Tensor(value); }});
    }
    const Product product = definition->describe(NodeView(model, id, operands));
    return transposed(product.weightsOf(Frame(inputs, {}, {}, 1)), {1, 0});
}

} // namespace

int readerOfPacked(const Graph& graph, int tensor)
{
    const std::vector<int>& readers = graph.tensors[tensor].consumers;
    const auto reader = std::ranges::find_if(readers, [&](int index) {
        const Node& node = graph.nodes[index];
        return node.facts.packedWeights != noInput && node.input(node.facts.packedWeights) == tensor;
    });
    return reader == readers.end() ? noIndex : *reader;
}

Tensor unpackedWeights(const Model& model, TensorId id)
{
    const Graph& graph = model.graphs[id.graph];
    const int reader = readerOfPacked(graph, id.tensor);
    if (reader == noIndex)
        return {};
    // What is malformed is for the node to report when it runs.
    const auto unpack = [&] {
        const Tensor codes = model.format->unpackWeights(graph, graph.nodes[reader]);
        return codes ? codes : decodedWeights(model, {id.graph, reader});
    };
    return attempt(unpack).value_or(Tensor());
}

} // namespace layerscope
