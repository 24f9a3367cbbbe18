#include "engine/precision/overlay.h"

#include "engine/precision/float_shadow.h"
#include "engine/precision/roles.h"
#include "engine/runtime/fitting.h"
#include "engine/runtime/node_errors.h"

#include <algorithm>

namespace layerscope {
namespace {

/// `fetch` gives the value of one of the node's inputs.
std::optional<Weights> weightsVia(const Overlay& overlay, int index, const std::function<Tensor(int)>& fetch)
{
    if (const auto replaced = overlay.weights.find(index); replaced != overlay.weights.end())
        return replaced->second;
    const Node& node = overlay.shadow->main().nodes[index];
    if (roleOf(node) != Role::Weighted || overlay.graph().nodes[index].op.ends_with("Integer"))
        return {};
    const WeightSlots slots = weightSlotsOf(node);
    const auto constantAt = [&](std::size_t position) {
        const int tensor = node.input(position);
        return tensor != noIndex && overlay.isFixed[tensor] ? fetch(tensor) : Tensor();
    };
    const Tensor values = constantAt(slots.weights);
    if (!holdsReals(values) || values.rank() < 2 || values.count() == 0)
        return {};
    const int rank = static_cast<int>(values.rank());
    return Weights{values, constantAt(slots.bias), (slots.channelAxis + rank) % rank};
}

/// False if a node before it gave no result.
bool hasOperands(const Graph& graph, const Node& node, const Tensors& values)
{
    // What a subgraph reads besides is checked by its own nodes.
    return std::ranges::all_of(node.inputs, [&](int operand) {
        return operand == noIndex || values[operand] || graph.tensors[operand].constant ||
               graph.tensors[operand].isVariable || graph.tensors[operand].producer == noIndex;
    });
}

/// A TFLite node between float tensors may still round inside: it is hybrid.
bool takesFloats(const Overlay& overlay, const Node& node)
{
    const auto isExact = [&](int tensor) {
        return tensor == noIndex || overlay.graph().tensors[tensor].constant || overlay.storage[tensor].isExact();
    };
    return overlay.model->format == Format::TfLite && !node.outputs.empty() && node.subgraphs.empty() &&
           std::ranges::all_of(node.inputs, isExact) && std::ranges::all_of(node.outputs, isExact);
}

/// The executor names a node by its inlined index, which the user has never seen.
Error inTheFilesTerms(const Inlining& inlining, int node, const Error& error)
{
    const std::string& message = error.message();
    const std::string cause = error.kind() == Error::Kind::CannotRun ? message.substr(message.find(": ") + 2) : message;
    return attempt([&] { atNode(inlining.source, inlining.nodeIds[node], [&] { throw Error(cause); }); }).error();
}

} // namespace

Tensor Overlay::stored(int tensor, const Tensor& real) const
{
    return store(real, storage[tensor], tiesOf(model->format));
}

Tensor Overlay::held(int tensor, const Tensor& value) const
{
    const TensorInfo& declared = graph().tensors[tensor];
    const bool isOfItsType = value && value.type() == declared.type;
    const bool isAsShipped = storage[tensor] == storageOf(declared);
    // A runtime copies the codes, whatever scale they had.
    Tensor scaled = isOfItsType && declared.quantization && (isAsShipped || !value.quantization())
                        ? value.withQuantization(declared.quantization)
                        : value;
    if ((isOfItsType && isAsShipped) || !holdsReals(scaled) || storageOf(scaled) == storage[tensor])
        return scaled;
    return stored(tensor, restored(scaled));
}

void Overlay::setStorage(int tensor, const Storage& changed)
{
    storage[tensor] = changed;
    const TensorInfo& info = graph().tensors[tensor];
    if (info.producer != noIndex)
        isEmulated[info.producer] = true;
    for (const int consumer : info.consumers)
        isEmulated[consumer] = true;
}

void Overlay::setWeights(int node, Weights changed)
{
    weights[node] = std::move(changed);
    isEmulated[node] = true;
}

Overlay asShipped(const Model& model, const ExecutionOptions& execution)
{
    auto [inlined, inlining] = inlineSubgraphs(model);
    Overlay overlay{.model = withInheritedScales(inlined),
                    .inlining = std::make_shared<const Inlining>(std::move(inlining)),
                    .execution = execution};
    overlay.shadow = floatShadow(*overlay.model);
    for (const TensorInfo& tensor : overlay.graph().tensors)
        overlay.storage.push_back(storageOf(tensor));
    overlay.activations = impliedActivations(overlay.graph());
    overlay.isFixed = findFixedTensors(overlay.graph());
    overlay.isEmulated.resize(overlay.graph().nodes.size());
    overlay.dynamicLayers = findDynamicLayers(overlay.graph());
    overlay.isUnitless.resize(overlay.isFixed.size());
    for (const auto& [last, nodes] : overlay.dynamicLayers) {
        for (const int node : nodes) {
            for (const int output : overlay.graph().nodes[node].outputs)
                overlay.isUnitless.at(output) = node != last;
        }
    }
    return overlay;
}

Overlay inFloat(Overlay overlay)
{
    std::ranges::fill(overlay.storage, Storage());
    overlay.isEmulated.assign(overlay.isEmulated.size(), true);
    overlay.weights.clear();
    overlay.execution.arithmetic = {};
    return overlay;
}

std::optional<Weights> storedWeights(const Overlay& overlay, const Tensors& values, int node)
{
    const Graph& graph = overlay.graph();
    return weightsVia(overlay, node,
                      [&](int tensor) { return valueOrConstant(graph, values, codesBehind(graph, tensor)); });
}

std::optional<Weights> realWeights(const Overlay& overlay, const Tensors& values, int node)
{
    std::optional<Weights> weights =
        weightsVia(overlay, node, [&](int tensor) { return valueOrConstant(overlay.shadow->main(), values, tensor); });
    if (weights) {
        weights->values = realValues(weights->values);
        weights->bias = weights->bias ? realValues(weights->bias) : Tensor();
    }
    return weights;
}

OverlayRunner::OverlayRunner(Overlay overlay, std::stop_token stop)
    : m_overlay(std::move(overlay)), m_stop(std::move(stop)), m_native(m_overlay.model, m_overlay.execution),
      m_emulating(m_overlay.shadow, m_overlay.execution)
{
}

Pass OverlayRunner::begin(const Sample& sample) const
{
    const Graph& graph = m_overlay.graph();
    Pass pass{initialValues(graph, sample.tensors)};
    for (std::size_t position = 0; position < graph.inputs.size(); ++position) {
        const int input = graph.inputs[position];
        if (m_overlay.storage[input] != storageOf(graph.tensors[input]))
            pass.values[input] = m_overlay.stored(input, realValues(sample.real[position]));
    }
    if (const Result<void> acyclic = attempt([&] { requireNoCycle(m_overlay.inlining->source.main()); }); !acyclic)
        pass.failure = acyclic.error();
    return pass;
}

Pass OverlayRunner::run(const Sample& sample, Watcher watcher)
{
    Pass pass = begin(sample);
    pass.watcher = std::move(watcher);
    for (const int node : m_overlay.inlining->bodies.front().order)
        runNode(node, pass);
    pass.watcher = {};

    // The weights of a branch that was not taken are asked for too.
    const std::optional<Error> failure = pass.failure;
    for (const int node : m_overlay.graph().order) {
        const std::vector<int>& outputs = m_overlay.graph().nodes[node].outputs;
        if (m_overlay.inlining->graphOf(node) != 0 && !outputs.empty() && outputs[0] != noIndex &&
            m_overlay.isFixed[outputs[0]])
            execute(node, Mode::Native, pass);
    }
    pass.failure = failure;
    return pass;
}

void OverlayRunner::runNode(int node, Pass& pass)
{
    if (m_overlay.inlining->graphOf(node) != pass.place.graph())
        return;
    const auto layer = m_overlay.dynamicLayers.find(node);
    if (layer != m_overlay.dynamicLayers.end() && m_overlay.isEmulated[node] &&
        !m_overlay.isEmulated[layer->second.front()])
        executeTogether(layer->second, Mode::Emulated, pass);
    else
        execute(node, m_overlay.isEmulated[node] ? Mode::Emulated : Mode::Native, pass);
    if (pass.watcher.afterNode)
        pass.watcher.afterNode(node, pass);
}

void OverlayRunner::runUnrounded(int node, Pass& pass)
{
    if (m_overlay.inlining->graphOf(node) != pass.place.graph())
        return;
    const bool isNative = !m_overlay.isEmulated[node] && takesFloats(m_overlay, m_overlay.graph().nodes[node]);
    const auto layer = m_overlay.dynamicLayers.find(node);
    if (layer != m_overlay.dynamicLayers.end() && !m_overlay.isEmulated[node])
        executeTogether(layer->second, Mode::Native, pass);
    else
        execute(node, isNative ? Mode::Native : Mode::Unrounded, pass);
}

Tensors OverlayRunner::runFrom(Tensors values, int tensor, const Tensor& replacement)
{
    const Graph& graph = m_overlay.graph();
    Pass pass{std::move(values)};
    pass.values[tensor] = m_overlay.stored(tensor, replacement);
    std::vector<bool> isStale(graph.nodes.size());
    const auto outdateReaders = [&](int changed) {
        for (const int consumer : graph.tensors[changed].consumers)
            isStale[consumer] = true;
    };
    outdateReaders(tensor);
    for (const int node : graph.order) {
        if (!isStale[node])
            continue;
        runNode(node, pass);
        for (const int output : graph.nodes[node].outputs) {
            if (output != noIndex)
                outdateReaders(output);
        }
    }
    return std::move(pass.values);
}

void OverlayRunner::execute(int node, Mode mode, Pass& pass)
{
    const Graph& graph = (mode == Mode::Native ? m_overlay.model : m_overlay.shadow)->main();
    const std::vector<int>& outputs = graph.nodes[node].outputs;
    Result<Tensors> results = Tensors(outputs.size());
    if (hasOperands(graph, graph.nodes[node], pass.values))
        results = attempt([&] { return compute(node, mode, pass); });
    if (!results) {
        throwIfCancelled(m_stop);
        if (!pass.failure)
            pass.failure = inTheFilesTerms(*m_overlay.inlining, node, results.error());
        results = Tensors(outputs.size());
    }
    for (std::size_t position = 0; position < outputs.size(); ++position) {
        if (outputs[position] != noIndex)
            pass.values[outputs[position]] = std::move((*results)[position]);
    }
}

/// Only the last node's output is kept, since other layers may share the first and run at another precision.
void OverlayRunner::executeTogether(const std::vector<int>& nodes, Mode mode, Pass& pass)
{
    Pass scratch = pass;
    for (const int node : nodes)
        execute(node, mode, scratch);
    const int output = m_overlay.graph().nodes[nodes.back()].outputs.front();
    pass.values[output] = scratch.values[output];
    pass.failure = scratch.failure;
}

Tensors OverlayRunner::compute(int node, Mode mode, Pass& pass)
{
    const NodeId id{0, node};
    if (!m_overlay.graph().nodes[node].subgraphs.empty()) {
        if (std::optional<Tensors> results = mode == Mode::Unrounded ? runCallOnReals(node, pass) : runCall(node, pass))
            return std::move(*results);
    }
    const std::vector<int>& outputs = m_overlay.graph().nodes[node].outputs;
    const bool isFixed = !outputs.empty() && outputs.front() != noIndex && m_overlay.isFixed[outputs.front()];
    if (isFixed && m_fixedOutputs.contains(node))
        return m_fixedOutputs[node];
    if (isFixed || mode == Mode::Native) {
        const Tensors operands =
            m_native.gatherOperands(id, pass.state, [&](int tensor) { return pass.values[tensor]; });
        Tensors results = m_native.run(id, operands, pass.state, m_stop).outputs;
        if (isFixed)
            m_fixedOutputs[node] = results;
        return results;
    }

    Tensors results = m_emulating.run(id, realOperands(node, pass), pass.state, m_stop).outputs;
    for (std::size_t position = 0; position < results.size(); ++position) {
        if (outputs[position] == noIndex)
            continue;
        Tensor& result = results[position];
        // Rows gathered from a table of codes get their scale only from the tensor that holds them.
        const TensorInfo& declared = m_overlay.graph().tensors[outputs[position]];
        if (declared.quantization && declared.type == result.type())
            result = realValues(result.withQuantization(declared.quantization));
        result = clamped(result, m_overlay.activations[outputs[position]]);
        if (mode == Mode::Emulated)
            result = m_overlay.stored(outputs[position], result);
    }
    return results;
}

Tensors OverlayRunner::realOperands(int index, const Pass& pass)
{
    const Graph& shadow = m_overlay.shadow->main();
    const Node& node = shadow.nodes[index];
    Tensors operands = m_emulating.gatherOperands({0, index}, pass.state, [&](int tensor) {
        return shadow.tensors[tensor].constant ? Tensor() : pass.values[tensor];
    });
    if (const auto replaced = m_overlay.weights.find(index); replaced != m_overlay.weights.end()) {
        const WeightSlots slots = weightSlotsOf(node);
        operands[slots.weights] = replaced->second.values;
        if (replaced->second.bias && node.input(slots.bias) != noIndex)
            operands[slots.bias] = replaced->second.bias;
    }
    const std::vector<int> tensors = node.operands();
    for (std::size_t position = 0; position < operands.size(); ++position) {
        Tensor& operand = operands[position];
        if (!operand || storageOf(operand).isExact())
            continue;
        if (!m_overlay.isFixed[tensors[position]]) {
            operand = restored(operand);
            continue;
        }
        Tensor& kept = m_realConstants[{index, position}];
        if (!kept)
            kept = realValues(operand);
        operand = kept;
    }
    return operands;
}

} // namespace layerscope
