#include "engine/precision/edits.h"

#include "engine/precision/float_shadow.h"
#include "engine/precision/roles.h"
#include "engine/runtime/emulation.h"
#include "engine/runtime/fitting.h"
#include "model/graph/model_format.h"

#include <algorithm>

namespace layerscope {
namespace {

/// `fetch` gives the value of one of the node's inputs.
std::optional<Weights> weightsVia(const Edits& edits, int index, const std::function<Tensor(int)>& fetch)
{
    if (const auto replaced = edits.weights.find(index); replaced != edits.weights.end())
        return replaced->second;
    const Node& node = edits.shadow->main().nodes[index];
    if (roleOf(node) != Role::Weighted)
        return {};
    const OpFacts& slots = node.facts;
    const auto constantAt = [&](std::size_t position) {
        const int tensor = node.input(position);
        return tensor != noIndex && edits.isFixed[tensor] ? fetch(tensor) : Tensor();
    };
    if (const auto packed = edits.unpacked.find(index); packed != edits.unpacked.end()) {
        const Tensor codes = packed->second.value();
        return codes ? std::optional(Weights{codes, constantAt(slots.bias), 1}) : std::nullopt;
    }
    const Tensor values = constantAt(slots.weights);
    if (!holdsReals(values) || values.rank() < 2 || values.count() == 0)
        return {};
    const int rank = static_cast<int>(values.rank());
    return Weights{values, constantAt(slots.bias), (slots.channelAxis + rank) % rank};
}

} // namespace

Tensor Edits::stored(int tensor, const Tensor& real) const
{
    return store(real, storage[tensor], model->format->ties);
}

Tensors Edits::inputsFor(const Sample& sample) const
{
    Tensors inputs;
    for (const int input : graph().inputs) {
        const TensorInfo& declared = graph().tensors[input];
        const Tensor& given = sample.tensors.at(inputs.size());
        // The sample may have been made for another build of the model, whose codes had another scale.
        const bool suits =
            storage[input] == storageOf(declared) && (!given.quantization() || storageOf(given) == storage[input]);
        inputs.push_back(suits ? asDeclared(given, declared)
                               : stored(input, realValues(sample.real.at(inputs.size()))));
    }
    return inputs;
}

void Edits::setStorage(int tensor, const Storage& changed)
{
    storage[tensor] = changed;
    const TensorInfo& info = graph().tensors[tensor];
    if (info.producer != noIndex)
        isEmulated[info.producer] = true;
    for (const int consumer : info.consumers)
        isEmulated[consumer] = true;
    const Body& body = inlining->bodies[inlining->tensorIds[tensor].graph];
    if (std::ranges::count(body.inputs, tensor) > 0) {
        for (const int caller : body.callers)
            isEmulated[caller] = true;
    }
}

void Edits::setWeights(int node, Weights changed)
{
    weights[node] = std::move(changed);
    isEmulated[node] = true;
}

bool Edits::quantizesInRun(int node) const
{
    const Node& product = graph().nodes[node];
    const int data = product.input(product.facts.data);
    const int codes = product.input(product.facts.weights);
    if (isEmulated[node] || data == noIndex || codes == noIndex)
        return roundsData.contains(node);
    const TensorInfo& info = graph().tensors[codes];
    return storage[data].isExact() && info.constant && info.quantization && bitsOf(info.type) <= 8;
}

Edits asShipped(const Model& model, const ExecutionOptions& execution)
{
    auto [inlined, inlining] = inlineSubgraphs(model);
    Edits edits{.model = withInheritedScales(inlined),
                .inlining = std::make_shared<const Inlining>(std::move(inlining)),
                .execution = execution};
    edits.shadow = floatShadow(*edits.model);
    for (const TensorInfo& tensor : edits.graph().tensors)
        edits.storage.push_back(storageOf(tensor));
    edits.activations = impliedActivations(edits.graph());
    edits.isFixed = findFixedTensors(edits.graph());
    edits.isEmulated.resize(edits.graph().nodes.size());
    edits.dynamicLayers = findDynamicLayers(edits.graph());
    edits.isUnitless.resize(edits.isFixed.size());
    for (const auto& [last, layer] : edits.dynamicLayers) {
        for (const int node : layer.nodes()) {
            for (const int output : edits.graph().nodes[node].outputs)
                edits.isUnitless.at(output) = node != last;
        }
    }
    for (const int node : edits.graph().order) {
        const OpFacts& facts = edits.shadow->main().nodes[node].facts;
        if (facts.isProduct() && facts.scales == OpScales::OfWeights && model.format->unpackWeights) {
            edits.unpacked[node] = Constant([shipped = edits.model, node] {
                return shipped->format->unpackWeights(shipped->main(), shipped->main().nodes[node]);
            });
        }
    }
    return edits;
}

Edits inFloat(Edits edits)
{
    std::ranges::fill(edits.storage, Storage());
    edits.isEmulated.assign(edits.isEmulated.size(), true);
    edits.weights.clear();
    edits.roundsData.clear();
    edits.execution.arithmetic = {};
    return edits;
}

Edits unrounded(Edits edits)
{
    const Graph& graph = edits.graph();
    const auto isRounded = [&](int tensor) {
        return tensor != noIndex && !graph.tensors[tensor].constant && !edits.storage[tensor].isExact();
    };
    for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
        const Node& node = graph.nodes[index];
        if (std::ranges::any_of(node.inputs, isRounded) || std::ranges::any_of(node.outputs, isRounded))
            edits.isEmulated[index] = true;
    }
    std::ranges::fill(edits.storage, Storage());
    return edits;
}

std::optional<Weights> storedWeights(const Edits& edits, const Tensors& values, int node)
{
    const Graph& graph = edits.graph();
    return weightsVia(edits, node,
                      [&](int tensor) { return valueOrConstant(graph, values, codesBehind(graph, tensor)); });
}

std::optional<Weights> realWeights(const Edits& edits, const Tensors& values, int node)
{
    std::optional<Weights> weights =
        weightsVia(edits, node, [&](int tensor) { return valueOrConstant(edits.shadow->main(), values, tensor); });
    if (weights) {
        weights->values = realValues(weights->values);
        weights->bias = weights->bias ? realValues(weights->bias) : Tensor();
    }
    return weights;
}

} // namespace layerscope
