#include "engine/shipping/stored_operand.h"

#include "engine/precision/roles.h"
#include "model/graph/model_format.h"
#include "model/writing/integer_rules.h"
#include "model/writing/lowering.h"

#include <algorithm>
#include <utility>

namespace layerscope {
namespace {

bool hasOneUse(const Graph& graph, int tensor)
{
    const std::vector<int>& consumers = graph.tensors[tensor].consumers;
    return consumers.size() == 1 && std::ranges::count(graph.nodes[consumers.front()].operands(), tensor) == 1 &&
           std::ranges::count(graph.outputs, tensor) == 0;
}

} // namespace

std::optional<StoredOperand> storedOperand(const Graph& graph, int node, std::size_t position)
{
    int tensor = graph.nodes[node].input(position);
    if (tensor == noIndex)
        return {};
    StoredOperand operand{storedInput(graph, tensor), node, position};
    for (const OpKind step : {OpKind::DequantizeStep, OpKind::QuantizeStep}) {
        const int source = sourceThrough(graph, tensor, {step});
        if (source == tensor)
            break;
        operand = {operand.tensor, graph.tensors[tensor].producer, 0, operand.isShared || !hasOneUse(graph, tensor)};
        tensor = source;
    }
    const bool lacksScales = operand.reader != node && !graph.tensors[operand.tensor].quantization;
    if (!graph.tensors[tensor].constant || graph.tensors[tensor].isVariable || lacksScales)
        return {};
    return operand;
}

Tensor valueOf(const Graph& graph, const StoredOperand& operand)
{
    const TensorInfo& stored = graph.tensors[operand.tensor];
    const Tensor constant = graph.tensors[graph.nodes[operand.reader].inputs[operand.position]].constantValue();
    return stored.constant ? constant : quantize(realValues(constant), stored.type, stored.quantization, Ties::ToEven);
}

void replaceOperand(const ModelFormat& format, Graph& graph, const StoredOperand& operand, const Tensor& value)
{
    int& constant = graph.nodes[operand.reader].inputs[operand.position];
    const bool holdsCodes = constant == operand.tensor;
    const Tensor held = holdsCodes ? value : convert(realValues(value), graph.tensors[constant].type);
    if (!hasOneUse(graph, constant) || graph.tensors[constant].producer != noIndex ||
        graph.tensors[constant].isStoredSparse || graph.tensors[constant].shape != held.shape()) {
        const int shared = std::exchange(constant, addTensor(graph, constant, "copy", held));
        graph.tensors[constant].consumers = {operand.reader};
        if (std::ranges::count(graph.nodes[operand.reader].inputs, shared) == 0)
            std::erase(graph.tensors[shared].consumers, operand.reader);
    }
    graph.tensors[constant].constant = Constant(held.withQuantization({}));
    const int codes = holdsCodes ? constant : operand.tensor;
    graph.tensors[codes].quantization = value.quantization();
    if (value.quantization() && format.integerRules->storeScales)
        format.integerRules->storeScales(graph, codes);
}

int storedInput(const Graph& graph, int tensor)
{
    return sourceThrough(graph, tensor, {OpKind::DequantizeStep});
}

} // namespace layerscope
