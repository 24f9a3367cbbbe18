#include "engine/precision/edits.h"

#include "engine/precision/float_shadow.h"
#include "engine/precision/roles.h"
#include "engine/runtime/fitting.h"
#include "engine/runtime/node_errors.h"

#include <algorithm>

namespace layerscope {
namespace {

/// `fetch` gives the value of one of the node's inputs.
std::optional<Weights> weightsVia(const Edits& edits, int index, const std::function<Tensor(int)>& fetch)
{
    if (const auto replaced = edits.weights.find(index); replaced != edits.weights.end())
        return replaced->second;
    const Node& node = edits.shadow->main().nodes[index];
    if (roleOf(node) != Role::Weighted || edits.graph().nodes[index].op.ends_with("Integer"))
        return {};
    const WeightSlots slots = weightSlotsOf(node);
    const auto constantAt = [&](std::size_t position) {
        const int tensor = node.input(position);
        return tensor != noIndex && edits.isFixed[tensor] ? fetch(tensor) : Tensor();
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
bool takesFloats(const Edits& edits, const Node& node)
{
    const auto isExact = [&](int tensor) {
        return tensor == noIndex || edits.graph().tensors[tensor].constant || edits.storage[tensor].isExact();
    };
    return edits.model->format == Format::TfLite && !node.outputs.empty() && node.subgraphs.empty() &&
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

Tensor Edits::stored(int tensor, const Tensor& real) const
{
    return store(real, storage[tensor], tiesOf(model->format));
}

Tensor Edits::held(int tensor, const Tensor& value) const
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

void Edits::setStorage(int tensor, const Storage& changed)
{
    storage[tensor] = changed;
    const TensorInfo& info = graph().tensors[tensor];
    if (info.producer != noIndex)
        isEmulated[info.producer] = true;
    for (const int consumer : info.consumers)
        isEmulated[consumer] = true;
}

void Edits::setWeights(int node, Weights changed)
{
    weights[node] = std::move(changed);
    isEmulated[node] = true;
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
    for (const auto& [last, nodes] : edits.dynamicLayers) {
        for (const int node : nodes) {
            for (const int output : edits.graph().nodes[node].outputs)
                edits.isUnitless.at(output) = node != last;
        }
    }
    return edits;
}

Edits inFloat(Edits edits)
{
    std::ranges::fill(edits.storage, Storage());
    edits.isEmulated.assign(edits.isEmulated.size(), true);
    edits.weights.clear();
    edits.execution.arithmetic = {};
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

PassRunner::PassRunner(Edits edits, std::stop_token stop)
    : m_edits(std::move(edits)), m_stop(std::move(stop)), m_native(m_edits.model, m_edits.execution),
      m_emulating(m_edits.shadow, m_edits.execution)
{
}

Pass PassRunner::begin(const Sample& sample) const
{
    const Graph& graph = m_edits.graph();
    Pass pass{initialValues(graph, sample.tensors)};
    for (std::size_t position = 0; position < graph.inputs.size(); ++position) {
        const int input = graph.inputs[position];
        if (m_edits.storage[input] != storageOf(graph.tensors[input]))
            pass.values[input] = m_edits.stored(input, realValues(sample.real[position]));
    }
    if (const Result<void> acyclic = attempt([&] { requireNoCycle(m_edits.inlining->source.main()); }); !acyclic)
        pass.failure = acyclic.error();
    return pass;
}

Pass PassRunner::run(const Sample& sample, Watcher watcher)
{
    Pass pass = begin(sample);
    pass.watcher = std::move(watcher);
    for (const int node : m_edits.inlining->bodies.front().order)
        runNode(node, pass);
    pass.watcher = {};

    // The weights of a branch that was not taken are asked for too.
    const std::optional<Error> failure = pass.failure;
    for (const int node : m_edits.graph().order) {
        const std::vector<int>& outputs = m_edits.graph().nodes[node].outputs;
        if (m_edits.inlining->graphOf(node) != 0 && !outputs.empty() && outputs[0] != noIndex &&
            m_edits.isFixed[outputs[0]])
            execute(node, Mode::Native, pass);
    }
    pass.failure = failure;
    return pass;
}

void PassRunner::runNode(int node, Pass& pass)
{
    if (m_edits.inlining->graphOf(node) != pass.place.graph())
        return;
    const auto layer = m_edits.dynamicLayers.find(node);
    if (layer != m_edits.dynamicLayers.end() && m_edits.isEmulated[node] && !m_edits.isEmulated[layer->second.front()])
        executeTogether(layer->second, Mode::Emulated, pass);
    else
        execute(node, m_edits.isEmulated[node] ? Mode::Emulated : Mode::Native, pass);
    if (pass.watcher.afterNode)
        pass.watcher.afterNode(node, pass);
}

void PassRunner::runUnrounded(int node, Pass& pass)
{
    if (m_edits.inlining->graphOf(node) != pass.place.graph())
        return;
    const bool isNative = !m_edits.isEmulated[node] && takesFloats(m_edits, m_edits.graph().nodes[node]);
    const auto layer = m_edits.dynamicLayers.find(node);
    if (layer != m_edits.dynamicLayers.end() && !m_edits.isEmulated[node])
        executeTogether(layer->second, Mode::Native, pass);
    else
        execute(node, isNative ? Mode::Native : Mode::Unrounded, pass);
}

Tensors PassRunner::runFrom(Tensors values, int tensor, const Tensor& replacement)
{
    const Graph& graph = m_edits.graph();
    Pass pass{std::move(values)};
    pass.values[tensor] = m_edits.stored(tensor, replacement);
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

void PassRunner::execute(int node, Mode mode, Pass& pass)
{
    const Graph& graph = (mode == Mode::Native ? m_edits.model : m_edits.shadow)->main();
    const std::vector<int>& outputs = graph.nodes[node].outputs;
    Result<Tensors> results = Tensors(outputs.size());
    if (hasOperands(graph, graph.nodes[node], pass.values))
        results = attempt([&] { return compute(node, mode, pass); });
    if (!results) {
        throwIfCancelled(m_stop);
        if (!pass.failure)
            pass.failure = inTheFilesTerms(*m_edits.inlining, node, results.error());
        results = Tensors(outputs.size());
    }
    for (std::size_t position = 0; position < outputs.size(); ++position) {
        if (outputs[position] != noIndex)
            pass.values[outputs[position]] = std::move((*results)[position]);
    }
}

/// Only the last node's output is kept, since other layers may share the first and run at another precision.
void PassRunner::executeTogether(const std::vector<int>& nodes, Mode mode, Pass& pass)
{
    Pass scratch = pass;
    for (const int node : nodes)
        execute(node, mode, scratch);
    const int output = m_edits.graph().nodes[nodes.back()].outputs.front();
    pass.values[output] = scratch.values[output];
    pass.failure = scratch.failure;
}

Tensors PassRunner::compute(int node, Mode mode, Pass& pass)
{
    const NodeId id{0, node};
    if (!m_edits.graph().nodes[node].subgraphs.empty()) {
        if (std::optional<Tensors> results = mode == Mode::Unrounded ? runCallOnReals(node, pass) : runCall(node, pass))
            return std::move(*results);
    }
    const std::vector<int>& outputs = m_edits.graph().nodes[node].outputs;
    const bool isFixed = !outputs.empty() && outputs.front() != noIndex && m_edits.isFixed[outputs.front()];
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
        const TensorInfo& declared = m_edits.graph().tensors[outputs[position]];
        if (declared.quantization && declared.type == result.type())
            result = realValues(result.withQuantization(declared.quantization));
        result = clamped(result, m_edits.activations[outputs[position]]);
        if (mode == Mode::Emulated)
            result = m_edits.stored(outputs[position], result);
    }
    return results;
}

Tensors PassRunner::realOperands(int index, const Pass& pass)
{
    const Graph& shadow = m_edits.shadow->main();
    const Node& node = shadow.nodes[index];
    Tensors operands = m_emulating.gatherOperands({0, index}, pass.state, [&](int tensor) {
        return shadow.tensors[tensor].constant ? Tensor() : pass.values[tensor];
    });
    if (const auto replaced = m_edits.weights.find(index); replaced != m_edits.weights.end()) {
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
        if (!m_edits.isFixed[tensors[position]]) {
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
