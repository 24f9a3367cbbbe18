#include "engine/stepping/interpreter.h"

#include "engine/runtime/emulation.h"
#include "engine/runtime/node_errors.h"
#include "engine/stepping/clipping.h"
#include "engine/stepping/replacement.h"
#include "engine/stepping/scope.h"

#include <algorithm>
#include <chrono>
#include <ranges>

namespace layerscope {
namespace {

using Clock = std::chrono::steady_clock;

float millisecondsSince(Clock::time_point start)
{
    return std::chrono::duration<float, std::milli>(Clock::now() - start).count();
}

} // namespace

/// A graph on the call stack, and the call that its next node is in the middle of, if any.
struct Interpreter::Level {
    std::unique_ptr<Scope> scope;
    std::unique_ptr<Call> call;
    Tensors operands;
    std::int64_t bodiesBegun = 0;
    float milliseconds = 0;
};

Interpreter::Interpreter(ModelPtr model, Tensors inputs, InterpreterOptions options)
    : m_options(std::move(options)), m_executor(std::move(model), m_options.execution),
      m_orders(m_executor.model().graphs.size()), m_invocations{{std::move(inputs), {}}}
{
    beginInvocation();
}

Interpreter::~Interpreter() = default;

Scope& Interpreter::innermost() const
{
    return *m_stack.back().scope;
}

const StepOrder& Interpreter::orderOf(int graph)
{
    const Model& original = m_options.original ? *m_options.original : model();
    if (!m_orders[graph])
        m_orders[graph] = std::make_unique<StepOrder>(stepOrderOf(model().graphs[graph], original.graphs[graph]));
    return *m_orders[graph];
}

TraceKey Interpreter::keyOf(const Scope& scope, int tensor) const
{
    // A weight is the same in every iteration and for every input.
    if (tensor != noIndex && scope.graph().tensors[tensor].constant)
        return {scope.graphIndex(), tensor};
    return {scope.graphIndex(), tensor, scope.iterations(), invocation()};
}

Tensor Interpreter::changedValue(const Scope& scope, int tensor) const
{
    if (m_changes.empty())
        return {};
    const auto latest = std::ranges::find(m_changes.rbegin(), m_changes.rend(), keyOf(scope, tensor), &Change::key);
    return latest == m_changes.rend() ? Tensor() : latest->value;
}

void Interpreter::enter(int graph, Tensors given, std::optional<std::int64_t> iteration)
{
    Scope::Setup setup{
        .graph = graph, .given = std::move(given), .isLoop = iteration.has_value(), .budget = m_options.memoryBudget};
    for (const Level& level : m_stack)
        setup.budget -= level.scope->store().bytesHeld();
    if (!m_stack.empty())
        setup.iterations = innermost().iterations();
    if (iteration)
        setup.iterations.push_back(*iteration);
    const auto substitute = [this](const Scope& scope, int tensor) {
        const Tensor changed = changedValue(scope, tensor);
        return changed || !m_options.replay ? changed : m_options.replay->find(keyOf(scope, tensor));
    };
    m_stack.push_back({.scope = std::make_unique<Scope>(m_executor, orderOf(graph), std::move(setup), substitute)});
}

void Interpreter::beginInvocation()
{
    Tensors given = initialValues(model().graphs.at(m_options.graph), m_invocations.back().inputs);
    m_stack.clear();
    m_state = m_invocations.back().stateBefore;
    enter(m_options.graph, std::move(given), std::nullopt);
}

void Interpreter::restart()
{
    m_invocations.resize(1);
    beginInvocation();
}

void Interpreter::feed(Tensors inputs)
{
    require(isFinished(), "the run on this input has not finished");
    initialValues(innermost().graph(), inputs);
    if (!m_keepsAll && m_invocations.size() > 1)
        m_invocations.back() = {};
    m_invocations.push_back({std::move(inputs), m_state});
    beginInvocation();
}

void Interpreter::run(const ShouldStop& shouldStop, const std::stop_token& stop)
{
    refreshStale(stop);
    while (!isFinished()) {
        const std::optional<Step> step = advance(stop);
        if (step && shouldStop && shouldStop(*step))
            return;
    }
}

Interpreter::ShouldStop Interpreter::afterLayer() const
{
    return [levels = std::ssize(m_stack)](const Step& step) { return step.endsLayer && step.depth < levels; };
}

Interpreter::ShouldStop Interpreter::afterAnyLayer()
{
    return [](const Step& step) { return step.endsLayer; };
}

Interpreter::ShouldStop Interpreter::afterCall() const
{
    return [levels = std::ssize(m_stack)](const Step& step) { return step.endsLayer && step.depth < levels - 1; };
}

/// The smallest move: runs a node, or enters or leaves a subgraph. Gives the node that this completed, if any.
std::optional<Step> Interpreter::advance(const std::stop_token& stop)
{
    throwIfCancelled(stop);
    Scope& scope = innermost();
    if (!scope.isAtEnd())
        return beginNode(stop);

    Tensors results;
    for (const int output : scope.graph().outputs)
        results.push_back(scope.read(output, m_state));
    m_stack.pop_back();
    return continueCall(std::move(results));
}

std::optional<Step> Interpreter::beginNode(const std::stop_token& stop)
{
    Level& level = m_stack.back();
    const NodeId id = level.scope->nextNode();
    try {
        Tensors operands = atNode(model(), id, [&] { return level.scope->beginNode(m_state); });
        if (m_keepsAll)
            level.scope->makeRoomForOutputs();
        level.call = atNode(model(), id, [&] { return beginCall(model(), id, operands, m_state); });
        if (level.call) {
            level.operands = std::move(operands);
            level.bodiesBegun = 0;
            level.milliseconds = 0;
            m_bodiesRun = m_stack.size() == 1 ? 0 : m_bodiesRun;
            return continueCall({});
        }
        const Clock::time_point start = Clock::now();
        NodeResult result = m_executor.run(id, operands, m_state, stop);
        const float milliseconds = millisecondsSince(start);
        for (Level& caller : m_stack)
            caller.milliseconds += milliseconds;
        return finishNode(std::move(result), {.milliseconds = milliseconds});
    } catch (const Error& error) {
        std::optional<Tensors> outputs = suppliedOutputs();
        if (!outputs || error.kind() == Error::Kind::Cancelled)
            throw;
        return finishNode({std::move(*outputs)}, {.wasSupplied = true});
    }
}

std::optional<Step> Interpreter::continueCall(Tensors previous)
{
    Level& level = m_stack.back();
    Scope& scope = *level.scope;
    const NodeId id = scope.nextNode();
    try {
        return atNode(model(), id, [&]() -> std::optional<Step> {
            if (const std::optional<BodyRun> body = level.call->next(std::move(previous))) {
                checkCallLimits(static_cast<int>(m_stack.size()) - 1, ++m_bodiesRun);
                ++level.bodiesBegun;
                enter(body->graph, bodyValues(model(), id, level.operands, handedOver(model(), id, *body)),
                      body->iteration);
                return std::nullopt;
            }
            NodeResult result{level.call->results()};
            m_executor.completeResult(id, result);
            level.call.reset();
            level.operands.clear();
            return finishNode(std::move(result), {.milliseconds = level.milliseconds});
        });
    } catch (const Error&) {
        m_state = scope.rewindTo(scope.position());
        throw;
    }
}

Step Interpreter::finishNode(NodeResult result, NodeRecord record)
{
    Scope& scope = innermost();
    const NodeId id = scope.nextNode();
    record.clippedShare = static_cast<float>(clippedShare(scope.graph().nodes[id.node], result));
    scope.finishNode(result.outputs, record);
    if (!m_keepsAll)
        scope.dropUsedUp();
    const Scope& outermost = *m_stack.front().scope;
    return {.id = id,
            .depth = static_cast<int>(m_stack.size()) - 1,
            .layerNode = scope.order().layerNode[scope.position() - 1],
            .endsLayer = scope.order().isBetweenLayers(scope.position()),
            .progress = static_cast<double>(outermost.position()) / outermost.order().size(),
            .key = keyOf(scope, noIndex),
            .result = std::move(result),
            .record = record};
}

std::optional<Tensors> Interpreter::suppliedOutputs() const
{
    const Scope& scope = innermost();
    Tensors outputs;
    for (const int output : scope.graph().nodes[scope.nextNode().node].outputs) {
        Tensor& value = outputs.emplace_back(output == noIndex ? Tensor() : changedValue(scope, output));
        if (!value && m_options.supplied)
            value = m_options.supplied->find(keyOf(scope, output));
        if (!value && output != noIndex && scope.order().lastUse[output] >= 0)
            return std::nullopt;
    }
    const bool any = std::ranges::any_of(outputs, [](const Tensor& value) { return static_cast<bool>(value); });
    return any ? std::optional(std::move(outputs)) : std::nullopt;
}

void Interpreter::refreshStale(const std::stop_token& stop)
{
    const auto stale =
        std::ranges::find_if(m_stack, [](const Level& level) { return level.scope->firstStale().has_value(); });
    if (stale == m_stack.end())
        return;
    // A call that began with stale values starts again.
    m_stack.erase(stale + 1, m_stack.end());
    Scope& scope = innermost();
    const int reached = scope.position();
    m_state = scope.rewindTo(scope.firstStale().value_or(reached));
    while (scope.position() < reached)
        advance(stop);
}

void Interpreter::stepBack(const std::stop_token& stop)
{
    Scope& scope = innermost();
    if (scope.position() > 0) {
        m_state = scope.rewindTo(scope.order().startOfLayerAt(scope.position() - 1));
    } else if (m_stack.size() > 1) {
        returnToPreviousBody(stop);
    } else if (m_invocations.size() > 1 && m_keepsAll) {
        m_invocations.pop_back();
        beginInvocation();
        run({}, stop);
    }
}

void Interpreter::rewindBefore(NodeId id)
{
    const auto level = std::ranges::find(m_stack, id.graph, [](const Level& each) { return each.scope->graphIndex(); });
    if (level == m_stack.end())
        return;
    Scope& scope = *level->scope;
    const int position = scope.order().positionOf[id.node];
    if (position >= scope.position())
        return;
    m_stack.erase(level + 1, m_stack.end());
    m_state = scope.rewindTo(scope.order().startOfLayerAt(position));
}

/// A call cannot run backward, so it is begun again and run up to the body before this one.
void Interpreter::returnToPreviousBody(const std::stop_token& stop)
{
    m_stack.pop_back();
    const std::size_t caller = m_stack.size() - 1;
    const std::int64_t wanted = m_stack[caller].bodiesBegun - 1;
    Scope& scope = innermost();
    const int position = scope.position();
    m_state = scope.rewindTo(position);
    const auto hasArrived = [&] {
        return m_stack.size() == caller + 2 && m_stack[caller].bodiesBegun == wanted && innermost().isAtEnd();
    };
    while (wanted > 0 && scope.position() == position && !hasArrived())
        advance(stop);
}

Tensor Interpreter::value(TensorId id)
{
    for (const Level& level : std::views::reverse(m_stack)) {
        if (level.scope->graphIndex() == id.graph)
            return level.scope->read(id.tensor, m_state);
    }
    return storedValue(model(), id, m_state);
}

Tensors Interpreter::outputs()
{
    Scope& scope = *m_stack.front().scope;
    Tensors values;
    for (const int output : scope.graph().outputs) {
        const Tensor computed = m_options.replay ? scope.ownValue(output) : Tensor();
        values.push_back(computed ? computed : scope.read(output, m_state));
    }
    return values;
}

void Interpreter::change(TensorId id, const Tensor& replacement)
{
    Scope& scope = innermost();
    require(id.graph == scope.graphIndex(), "only tensors of the graph that is being stepped can be changed");
    const TensorInfo& info = scope.graph().tensors.at(id.tensor);
    require(!info.isVariable, "recurrent state cannot be changed; change the tensor that it is computed from");
    m_changes.push_back({keyOf(scope, id.tensor), fittedTo(model(), id, replacement, value(id))});
    scope.markStaleAfter(id.tensor);
}

void Interpreter::undoChange()
{
    if (m_changes.empty())
        return;
    const TraceKey key = m_changes.back().key;
    m_changes.pop_back();
    const auto holds = [&](const Level& level) {
        return level.scope->graphIndex() == key.graph && keyOf(*level.scope, key.tensor) == key;
    };
    const auto level = std::ranges::find_if(m_stack, holds);
    const bool isReused = key.graph != m_options.graph || invocation() > 0;
    if (level == m_stack.end() || (isReused && model().graphs[key.graph].tensors[key.tensor].constant)) {
        restart(); // The change has gone into an iteration or an input that is over.
        return;
    }
    level->scope->markStaleAfter(key.tensor);
    if (level + 1 != m_stack.end()) {
        // A call that is under way may have begun with the changed value.
        m_stack.erase(level + 1, m_stack.end());
        m_state = innermost().rewindTo(innermost().position());
    }
}

Trace Interpreter::changes() const
{
    Trace latest;
    for (const Change& made : m_changes)
        latest.tensors[made.key] = made.value;
    return latest;
}

void Interpreter::restoreChanges(const Trace& earlier)
{
    for (const auto& [key, value] : earlier.tensors) {
        require(!model().graphs.at(key.graph).tensors.at(key.tensor).isVariable,
                "recurrent state cannot be changed; change the tensor that it is computed from");
        m_changes.push_back({key, fittedTo(model(), {key.graph, key.tensor}, value)});
    }
    restart();
}

bool Interpreter::isFinished() const
{
    return m_stack.size() == 1 && innermost().isAtEnd();
}

RunState Interpreter::state() const
{
    RunState now{.isFinished = isFinished(), .invocation = invocation()};
    for (const Level& level : m_stack)
        now.stack.push_back(level.scope->state());
    for (const Change& made : m_changes)
        now.changed.insert({made.key.graph, made.key.tensor});
    return now;
}

std::int64_t Interpreter::peakBytes() const
{
    return m_stack.front().scope->store().peakBytes();
}

} // namespace layerscope
