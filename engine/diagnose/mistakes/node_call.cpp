#include "engine/diagnose/mistakes/node_call.h"

#include "engine/precision/roles.h"
#include "engine/runtime/emulation.h"
#include "model/graph/model_format.h"

#include <memory>
#include <utility>

namespace layerscope {
namespace {

NodeCall callOf(const Model& model, int index, const Tensors& values, const ExecutionOptions& execution)
{
    const Graph& whole = model.main();
    NodeCall call{.model = {.format = model.format, .graphs = {{.nodes = {whole.nodes[index]}}}},
                  .execution = execution};
    Node& node = call.node();
    for (const int input : node.inputs) {
        const bool isGiven = input != noIndex && values[input] && !whole.tensors[input].isVariable;
        call.operands.push_back(isGiven            ? values[input]
                                : input == noIndex ? Tensor()
                                                   : storedValue(model, {0, input}, {}));
    }
    std::vector<TensorInfo>& tensors = call.model.graphs.front().tensors;
    for (std::vector<int>* list : {&node.inputs, &node.outputs, &node.intermediates}) {
        for (int& tensor : *list) {
            if (tensor == noIndex)
                continue;
            TensorInfo& info = tensors.emplace_back(whole.tensors[tensor]);
            info.producer = noIndex;
            info.consumers.clear();
            tensor = static_cast<int>(tensors.size()) - 1;
        }
    }
    return call;
}

} // namespace

NodeCall NodeCall::with(std::size_t position, const Tensor& value) const
{
    NodeCall changed = *this;
    std::vector<TensorInfo>& tensors = changed.model.graphs.front().tensors;
    tensors.push_back({.type = value.type(), .shape = value.shape(), .quantization = value.quantization()});
    changed.node().inputs.at(position) = value ? static_cast<int>(tensors.size()) - 1 : noIndex;
    changed.operands[position] = value;
    return changed;
}

Tensors NodeCall::run() const
{
    const auto own = std::make_shared<Model>(model);
    describeNode(*own->format, own->main(), own->graphs.front().nodes.front());
    RecurrentState state;
    return Executor(own, execution).run({0, 0}, operands, state).outputs;
}

NodeCall storedCall(const Edits& edits, int node, const Tensors& values)
{
    return callOf(*edits.model, node, values, edits.execution);
}

CallForms formsOf(const Edits& edits, int node, const Tensors& values)
{
    const Graph& graph = edits.graph();
    CallForms forms{storedCall(edits, node, values), callOf(*edits.shadow, node, values, edits.execution)};
    for (Tensor& operand : forms.real.operands)
        operand = operand ? widened(operand) : operand;
    for (const int input : edits.shadow->main().nodes[node].inputs) {
        const Tensor codes = input == noIndex ? Tensor() : valueOrConstant(graph, values, codesBehind(graph, input));
        forms.codes.push_back(codes.quantization() && isInteger(codes.type()) ? codes : Tensor());
    }
    if (const std::vector<LayerOutput>& outputs = edits.inlining->layers.of(node).outputs; !outputs.empty())
        forms.storage = edits.storage[outputs.front().measured];
    return forms;
}

} // namespace layerscope
