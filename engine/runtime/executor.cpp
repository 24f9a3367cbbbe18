#include "engine/runtime/executor.h"

#include "engine/operators/registry.h"
#include "engine/runtime/calls.h"
#include "engine/runtime/emulation.h"
#include "engine/runtime/fitting.h"
#include "engine/runtime/fused_product.h"
#include "engine/runtime/node_errors.h"
#include "model/graph/model_format.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

namespace layerscope {
namespace {

class DepthGuard {
public:
    explicit DepthGuard(int& depth) : m_depth(++depth) {}
    ~DepthGuard() { --m_depth; }
    DepthGuard(const DepthGuard&) = delete;
    DepthGuard& operator=(const DepthGuard&) = delete;

private:
    int& m_depth;
};

bool readsOnlyConstants(const Graph& graph, const Node& node)
{
    return std::ranges::all_of(node.inputs, [&](int tensor) {
        return tensor == noIndex || (graph.tensors[tensor].constant && !graph.tensors[tensor].isVariable);
    });
}

} // namespace

/// A kernel, and the inputs for which it holds.
struct Executor::Prepared {
    Kernel kernel;
    std::vector<TensorSpec> specs;
    std::vector<std::pair<std::size_t, Tensor>> values;
    /// Of a node that reads only constants, such as the transpose of a table: what it last read, and what that gave.
    Tensors constants;
    std::optional<NodeResult> result;

    bool fits(std::span<const Tensor> operands) const
    {
        return std::ranges::equal(specs, operands, {}, {}, &Tensor::spec) &&
               std::ranges::all_of(values, [&](const auto& used) { return used.second == operands[used.first]; });
    }
};

Executor::Executor(ModelPtr model, ExecutionOptions options) : m_model(std::move(model)), m_options(std::move(options))
{
    for (const Graph& graph : m_model->graphs)
        m_prepared.emplace_back(graph.nodes.size());
}

Executor::~Executor() = default;

Tensors Executor::gatherOperands(NodeId id, const RecurrentState& state,
                                 const std::function<Tensor(int)>& valueOf) const
{
    const Graph& graph = m_model->graphs[id.graph];
    const std::vector<int> tensors = graph.nodes[id.node].operands();
    Tensors operands;
    operands.reserve(tensors.size());
    for (const int tensor : tensors) {
        Tensor value = tensor == noIndex ? Tensor() : valueOf(tensor);
        if (!value && tensor != noIndex)
            value = storedValue(*m_model, {id.graph, tensor}, state);
        operands.push_back(std::move(value));
    }
    return operands;
}

NodeResult Executor::run(NodeId id, std::span<const Tensor> operands, RecurrentState& state,
                         const std::stop_token& stop)
{
    throwIfCancelled(stop);
    return atNode(*m_model, id, [&] {
        const Node& node = m_model->graphs[id.graph].nodes[id.node];
        NodeResult result = node.emulation && node.subgraphs.empty()
                                ? dispatch(id, realOperands(id, operands), state, stop)
                                : dispatch(id, operands, state, stop);
        completeResult(id, result);
        return result;
    });
}

const Model& Executor::floatModel()
{
    if (!m_floatModel)
        m_floatModel = withFloatTensors(*m_model);
    return *m_floatModel;
}

Tensors Executor::realOperands(NodeId id, std::span<const Tensor> operands)
{
    const Graph& graph = m_model->graphs[id.graph];
    Tensors reals;
    for (const Tensor& operand : operands) {
        const int tensor = graph.nodes[id.node].input(reals.size());
        // Codes whose scale is an input of the node stay codes, as that node has no float form.
        if (tensor != noIndex && isInteger(graph.tensors[tensor].type) && !graph.tensors[tensor].quantization) {
            reals.push_back(operand);
            continue;
        }
        // Weights are widened once, or their kernel would pack them again in every run.
        const bool isWeight = tensor != noIndex && !storageOf(graph.tensors[tensor]).isExact() &&
                              operand.sharesValuesWith(graph.tensors[tensor].constant.value()) && operand;
        reals.push_back(isWeight ? floatModel().graphs[id.graph].tensors[tensor].constantValue() : widened(operand));
    }
    if (const Node& node = graph.nodes[id.node]; node.emulation && node.emulation->roundsData)
        reals.at(node.facts.data) = roundedInRun(reals.at(node.facts.data), node, *m_model->format);
    return reals;
}

void Executor::completeResult(NodeId id, NodeResult& result) const
{
    const Graph& graph = m_model->graphs[id.graph];
    const Node& node = graph.nodes[id.node];
    std::optional<Emulation> emulation = node.emulation;
    result.outputs.resize(node.outputs.size());
    for (std::size_t position = 0; position < node.outputs.size(); ++position) {
        Tensor& value = result.outputs[position];
        const int output = node.outputs[position];
        require(value || output == noIndex, "it gave no value for output {}", position);
        if (output == noIndex) {
            value = {};
        } else if (emulation) {
            value = roundedTo(graph.tensors[output], value, *emulation, m_model->format->ties, result.clipped);
            emulation = Emulation{.truncates = emulation->truncates};
        } else if (graph.tensors[output].quantization) {
            value = asDeclared(value, graph.tensors[output]);
        }
    }
}

NodeResult Executor::dispatch(NodeId id, std::span<const Tensor> operands, RecurrentState& state,
                              const std::stop_token& stop)
{
    if (std::optional<Tensors> outputs = runVariableNode(*m_model, id, operands, state))
        return {std::move(*outputs)};
    const std::unique_ptr<Call> call = beginCall(*m_model, id, operands, state);
    if (!call)
        return runKernel(id, operands, state);

    if (m_depth == 0)
        m_bodiesRun = 0;
    const DepthGuard guard(m_depth);
    Tensors previous;
    while (const std::optional<BodyRun> body = call->next(std::exchange(previous, {}))) {
        checkCallLimits(m_depth - 1, ++m_bodiesRun);
        Tensors values = bodyValues(*m_model, id, operands, handedOver(*m_model, id, *body));
        runGraph(body->graph, values, state, stop);
        for (const int output : m_model->graphs[body->graph].outputs)
            previous.push_back(values[output] ? values[output] : storedValue(*m_model, {body->graph, output}, state));
    }
    return {call->results()};
}

NodeResult Executor::runKernel(NodeId id, std::span<const Tensor> operands, RecurrentState& state)
{
    const Graph& graph = m_model->graphs[id.graph];
    const Node& node = graph.nodes[id.node];
    std::unique_ptr<Prepared>& prepared = m_prepared[id.graph][id.node];
    // Lives until the new kernel has run, which so finds the weights that this one has packed.
    std::unique_ptr<Prepared> outdated;
    if (!prepared || !prepared->fits(operands)) {
        require(operands.size() >= node.inputs.size(), "it got {} of its {} inputs", operands.size(),
                node.inputs.size());
        auto fresh = std::make_unique<Prepared>();
        std::vector<Operand> known;
        for (const Tensor& operand : operands) {
            const int tensor = node.input(known.size());
            // A compiled node's scratch buffers have no value, but its lack of a kernel is what the user must hear.
            if (!operand && tensor != noIndex && findOperator(m_model->format, node) != nullptr)
                fail("its input \"{}\" has no value", tensorLabel(graph, tensor));
            known.push_back({operand.spec(), [&operand] { return operand; }});
            fresh->specs.push_back(operand.spec());
        }
        PreparedNode made = prepareNode(node.emulation ? floatModel() : *m_model, id, known);
        fresh->kernel = std::move(made.kernel);
        for (const std::size_t position : made.valuesUsed)
            fresh->values.emplace_back(position, operands[position]);
        outdated = std::exchange(prepared, std::move(fresh));
    }
    if (prepared->result && std::ranges::equal(operands, prepared->constants, &Tensor::sharesValuesWith))
        return *prepared->result;
    // Only integer kernels saturate, so a float product must run as a runtime would fuse it.
    if (const auto codes = m_options.arithmetic.saturatePairs ? bytesOfProduct(graph, node, operands) : std::nullopt)
        return {runFused(*m_model, id, {operands.begin(), operands.end()}, *codes, m_options)};

    // A kernel's own state follows its inputs, and is kept under an index that no tensor has.
    const TensorId ownState{id.graph, noIndex - 1 - id.node};
    Tensors withState;
    if (const auto kept = state.variables.find(ownState); kept != state.variables.end()) {
        withState.assign(operands.begin(), operands.end());
        withState.push_back(kept->second);
    }
    Frame frame(withState.empty() ? operands : withState, prepared->kernel.outputs, m_options.arithmetic,
                m_options.threads);
    prepared->kernel.run(frame);
    for (const auto& [position, value] : frame.stateChanges()) {
        if (position == operands.size())
            state.variables[ownState] = value;
        else
            state.variables[{id.graph, node.input(position)}] = value.reinterpreted(operands[position].spec());
    }
    NodeResult result{frame.takeOutputs(), frame.clipped()};
    if (frame.stateChanges().empty() && readsOnlyConstants(graph, node)) {
        prepared->constants.assign(operands.begin(), operands.end());
        prepared->result = result;
    }
    return result;
}

void Executor::runGraph(int graphIndex, Tensors& values, RecurrentState& state, const std::stop_token& stop)
{
    const Graph& graph = m_model->graphs[graphIndex];
    requireNoCycle(graph);
    for (const int node : graph.order) {
        const NodeId id{graphIndex, node};
        const Tensors operands = gatherOperands(id, state, [&](int tensor) { return values[tensor]; });
        NodeResult result = run(id, operands, state, stop);
        for (std::size_t position = 0; position < result.outputs.size(); ++position) {
            if (const int output = graph.nodes[node].outputs[position]; output != noIndex)
                values[output] = std::move(result.outputs[position]);
        }
    }
}

void requireNoCycle(const Graph& graph)
{
    if (graph.nodesInCycles == 0)
        return;
    const int first = graph.order[graph.order.size() - graph.nodesInCycles];
    throw Error(
        fmt::format("node {} waits on a cycle in the graph, so the graph cannot be run", nodeLabel(graph, first)),
        Error::Kind::CannotRun);
}

Tensors initialValues(const Graph& graph, std::span<const Tensor> inputs)
{
    require(inputs.size() == graph.inputs.size(), "the graph takes {} inputs, but got {}", graph.inputs.size(),
            inputs.size());
    Tensors values(graph.tensors.size());
    for (std::size_t position = 0; position < inputs.size(); ++position)
        values[graph.inputs[position]] = asDeclared(inputs[position], graph.tensors[graph.inputs[position]]);
    return values;
}

Tensor storedValue(const Model& model, TensorId id, const RecurrentState& state)
{
    const TensorInfo& tensor = model.graphs[id.graph].tensors[id.tensor];
    if (!tensor.isVariable)
        return tensor.constantValue();
    if (const auto written = state.variables.find(id); written != state.variables.end())
        return written->second;

    Tensor reset = Tensor::zeros(tensor.spec());
    if (tensor.type == ElementType::Int8 && tensor.quantization)
        std::ranges::fill(reset.writable<std::int8_t>(), static_cast<std::int8_t>(tensor.quantization->zeroPoint()));
    return reset;
}

Tensor valueOrConstant(const Graph& graph, const Tensors& values, int tensor)
{
    return values[tensor] ? values[tensor] : graph.tensors[tensor].constantValue();
}

Tensors runModel(const ModelPtr& model, std::span<const Tensor> inputs, const ExecutionOptions& options,
                 const std::stop_token& stop)
{
    Tensors values = initialValues(model->main(), inputs);
    RecurrentState state;
    Executor(model, options).runGraph(0, values, state, stop);
    return values;
}

} // namespace layerscope
