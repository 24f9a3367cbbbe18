#include "engine/precision/pass_runner.h"
#include "engine/runtime/calls.h"
#include "engine/runtime/emulation.h"
#include "engine/runtime/node_errors.h"

#include <algorithm>

namespace layerscope {
namespace {

/// Moves a pass into a body, and out again.
class BodyEntry {
public:
    BodyEntry(Pass& pass, const Inlining& inlining, int caller, const BodyRun& run)
        : m_pass(pass), m_outer(pass.place), m_body(inlining.bodies[run.graph])
    {
        // A graph that calls itself needs its values back afterwards.
        if (std::ranges::count(m_outer.graphs, run.graph) > 0)
            m_outerValues = pass.values;
        pass.place.graphs.push_back(run.graph);
        if (run.iteration)
            pass.place.key.iterations.push_back(*run.iteration);
        if (const auto site = std::ranges::find(m_body.callers, caller); site != m_body.callers.begin())
            pass.place.key.laterCallers.push_back(static_cast<int>(site - m_body.callers.begin()));
    }

    ~BodyEntry()
    {
        m_pass.place = std::move(m_outer);
        if (!m_outerValues.empty())
            m_pass.values = std::move(m_outerValues);
    }

    BodyEntry(const BodyEntry&) = delete;
    BodyEntry& operator=(const BodyEntry&) = delete;

private:
    Pass& m_pass;
    RunPlace m_outer;
    const Body& m_body;
    Tensors m_outerValues;
};

} // namespace

Tensors PassRunner::runBody(int caller, const BodyRun& run, Pass& pass)
{
    const Inlining& inlining = *m_edits.inlining;
    const Body& body = inlining.bodies[run.graph];
    checkCallLimits(body.firstNode == noIndex ? limits::graphNesting : static_cast<int>(pass.place.graphs.size()) - 1,
                    ++m_bodiesRun);
    require(inlining.source.graphs[run.graph].nodesInCycles == 0, "its subgraph {} has a cycle", run.graph);
    require(run.inputs.size() >= body.inputs.size() || m_edits.graph().nodes[caller].callsFunction,
            "its subgraph takes {} inputs, but got {}", body.inputs.size(), run.inputs.size());

    const Model& model = executorFor(Outputs::Rounded).model();
    const BodyEntry entry(pass, inlining, caller, run);
    for (std::size_t position = 0; position < body.inputs.size(); ++position)
        pass.values[body.inputs[position]] = position < run.inputs.size() ? run.inputs[position] : Tensor();
    for (const int node : body.order)
        runNode(node, pass);
    if (pass.watcher.afterBody)
        pass.watcher.afterBody(pass);

    Tensors outputs;
    for (const int output : body.outputs) {
        Tensor& value = outputs.emplace_back(output == noIndex ? Tensor() : pass.values[output]);
        if (!value && output != noIndex)
            value = m_edits.graph().tensors[output].isVariable
                        ? storedValue(model, inlining.tensorIds[output], pass.state)
                        : m_edits.graph().tensors[output].constantValue();
    }
    return outputs;
}

std::optional<Tensors> PassRunner::runCall(int node, Pass& pass)
{
    const NodeId id = m_edits.inlining->nodeIds[node];
    const Executor& executor = executorFor(Outputs::Rounded);
    const std::unique_ptr<Call> call = beginCall(executor.model(), id, operandsOf(node, executor, pass), pass.state);
    if (!call)
        return {};
    if (pass.place.graphs.size() == 1)
        m_bodiesRun = 0;

    Tensors results;
    while (const std::optional<BodyRun> run = call->next(std::exchange(results, {}))) {
        results = runBody(node, handedOver(executor.model(), id, *run), pass);
        // A node inside has failed, and is named already.
        if (pass.failure && !std::ranges::all_of(results, [](const Tensor& result) { return !!result; }))
            return Tensors();
    }
    NodeResult result{call->results()};
    executor.completeResult(id, result);
    return std::move(result.outputs);
}

/// The body rounds as it always does; only its results are made real.
std::optional<Tensors> PassRunner::runCallOnReals(int node, Pass& pass)
{
    Pass inside{.values = pass.values, .state = pass.state, .place = pass.place};
    for (const int operand : m_edits.graph().nodes[node].operands()) {
        if (operand != noIndex && !m_edits.isFixed[operand])
            inside.values[operand] = m_edits.stored(operand, inside.values[operand]);
    }
    std::optional<Tensors> results = runCall(node, inside);
    pass.state = std::move(inside.state);
    for (Tensor& result : results ? std::span(*results) : std::span<Tensor>())
        result = widened(result);
    return results;
}

} // namespace layerscope
