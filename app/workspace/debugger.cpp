#include "app/workspace/debugger.h"

#include "app/session/engine_settings.h"
#include "app/session/input_settings.h"
#include "app/session/run_settings.h"
#include "app/workspace/workspace.h"
#include "engine/compare/comparison.h"
#include "engine/delegation/delegation.h"
#include "engine/stepping/step_order.h"
#include "model/graph/grouping/plumbing.h"
#include "views/common/job.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>

namespace layerscope {
namespace {

using ShouldStop = Interpreter::ShouldStop;

std::string positionText(const Model& model, const RunState& state, bool isOver)
{
    const ScopeState& scope = state.stack.back();
    const Graph& graph = model.graphs[scope.graph];
    std::string text = "Paused at the start";
    if (isOver)
        text = "Finished";
    else if (scope.current != noIndex)
        text = fmt::format("Paused after {}", nodeLabel(graph, scope.current));
    if (state.stack.size() > 1)
        text += fmt::format(" in subgraph {}", scope.graph);
    if (scope.iteration)
        text += fmt::format(", iteration {}", *scope.iteration);
    return text;
}

/// For each node of a graph, whether the run changes hands after it.
std::vector<bool> partitionEnds(const Layers& layers, const std::vector<int>& partitionOfNode)
{
    std::vector<bool> ends(partitionOfNode.size());
    for (std::size_t i = 0; i + 1 < layers.all.size(); ++i)
        ends[layers.all[i].node] = partitionOfNode[layers.all[i].node] != partitionOfNode[layers.all[i + 1].node];
    return ends;
}

} // namespace

/// What the workers share. Whoever holds the mutex owns the run.
struct Debugger::Shared {
    ModelPtr model;
    std::shared_ptr<const InputSet> inputs;
    Settings settings;
    std::optional<Trace> changes;
    /// It may come while a worker holds the mutex.
    std::atomic<std::shared_ptr<const Comparison>> comparison;
    std::timed_mutex mutex;
    std::unique_ptr<Run> run;
    bool isUnderWay = false;
    /// The subgraph at whose end a run that is not under way stands.
    int parkedIn = noIndex;

    Run& ensureRun(const std::stop_token& stop)
    {
        if (run)
            return *run;
        if (changes)
            settings.set(option::change, {});
        Session session(settings, {stop}, model, inputs);
        if (const std::shared_ptr<const Comparison> known = comparison.load())
            session.takeEditsFrom(*known);
        run = std::make_unique<Run>(session);
        if (changes)
            run->interpreter().restoreChanges(*changes);
        return *run;
    }

    /// Stops at the end of the subgraph's last run, which is the one whose values a comparison keeps.
    void parkIn(int graph, const std::stop_token& stop)
    {
        Interpreter& interpreter = ensureRun(stop).interpreter();
        const StepOrder order = stepOrderOf(model->graphs[graph]);
        const NodeId last{graph, order.nodes.empty() ? noIndex : order.nodes.back()};
        std::int64_t runs = 0;
        const auto count = [&](const Step& step) {
            runs += step.id == last ? 1 : 0;
            return false;
        };
        parkedIn = noIndex;
        interpreter.restart();
        // A later node that cannot run takes nothing from the subgraph.
        attempt([&] { interpreter.run(count, stop); });
        throwIfCancelled(stop);
        interpreter.restart();
        if (runs > 0)
            interpreter.run([&](const Step& step) { return step.id == last && --runs == 0; }, stop);
        parkedIn = graph;
    }

    /// A long run holds the mutex, and requests that were cancelled meanwhile must not pile up behind it.
    std::unique_lock<std::timed_mutex> waitForTurn(const std::stop_token& stop)
    {
        std::unique_lock lock(mutex, std::defer_lock);
        while (!lock.try_lock_for(std::chrono::milliseconds(20)))
            throwIfCancelled(stop);
        return lock;
    }

    ModelPtr stepped(const std::stop_token& stop)
    {
        const bool isEdited = inputs && changesTheModel(settings);
        return isEdited ? ensureRun(stop).model() : model;
    }

    Tensor value(TensorId id, const std::stop_token& stop)
    {
        const std::unique_lock lock = waitForTurn(stop);
        const TensorInfo& info = stepped(stop)->graphs.at(id.graph).tensors.at(id.tensor);
        if (!inputs || (info.constant && !isUnderWay))
            return info.constantValue();
        if (!isUnderWay && id.graph == entryGraph(*model, settings)) {
            parkedIn = noIndex;
            return ensureRun(stop).valueOf(id, {stop});
        }
        if (!isUnderWay && parkedIn != id.graph)
            parkIn(id.graph, stop);
        return ensureRun(stop).interpreter().value(id);
    }

    Report make(const Move& move, const Progress& progress)
    {
        const std::scoped_lock lock(mutex);
        Run& current = ensureRun(progress.stop);
        if (!std::exchange(isUnderWay, true))
            current.interpreter().restart();
        const Trace before = current.interpreter().changes();
        const Result<std::string> reason = attempt([&] { return move.make(current, progress); });

        Report report{.state = current.interpreter().state()};
        if (move.changesTensors && current.interpreter().changes().tensors != before.tensors)
            report.changes = current.interpreter().changes();
        report.status = positionText(*model, report.state, current.isOver());
        if (settings.has(option::stream))
            report.status += " · " + current.placeText();
        for (const std::string& assumption : current.assumptions())
            report.status += " · assumed: " + assumption;
        if (reason && !reason->empty())
            report.status += " · breakpoint: " + *reason;
        if (!reason)
            report.problem = reason.error();
        if (!reason && reason.error().kind() == Error::Kind::CannotRun)
            report.blockedAt = {report.state.stack.back().graph, report.state.stack.back().next};
        return report;
    }
};

Debugger::Debugger(Workspace& workspace) : QObject(&workspace), m_workspace(workspace), m_job(new Job(this))
{
    connect(&workspace, &Workspace::changed, this, &Debugger::follow);
    // Only one that comes later: just after a change of options, the workspace still has that of the options before.
    connect(&workspace, &Workspace::comparisonChanged, this, [this] {
        if (m_shared)
            m_shared->comparison = m_workspace.comparison();
    });
}

Debugger::~Debugger()
{
    m_pause.request_stop();
}

void Debugger::follow(const Settings& before, bool modelOrInputs)
{
    const Settings& now = m_workspace.settings();
    const bool hasEdits = changesTheModel(now) || changesTheModel(before);
    if (modelOrInputs || now.list(option::pick) != before.list(option::pick) ||
        now.list(option::change) != before.list(option::change)) {
        reset();
        emit stateChanged();
    } else if (now.differsIn(engineOptions(), before) || now.differsIn(runOptions(), before) ||
               (hasEdits && now.differsIn(comparisonOptions(), before))) {
        endRun();
        emit stateChanged();
        // Changed tensors are marked only in a run that is under way.
        if (m_changes && !m_changes->tensors.empty())
            restart();
    }
    if (modelOrInputs || now.list(option::breakAt) != before.list(option::breakAt))
        emit breakpointsChanged();
}

void Debugger::reset()
{
    endRun();
    if (std::exchange(m_changes, std::nullopt))
        ++m_changesVersion;
}

void Debugger::endRun()
{
    pause();
    m_shared.reset();
    m_report = {};
    m_job->cancel();
}

bool Debugger::isRunning() const
{
    return m_job->isRunning();
}

std::shared_ptr<Debugger::Shared> Debugger::shared() const
{
    if (!m_shared || m_shared->inputs != m_workspace.inputs()) {
        m_shared = std::make_shared<Shared>();
        m_shared->model = m_workspace.model();
        m_shared->inputs = m_workspace.inputs();
        m_shared->settings = m_workspace.settings();
        m_shared->changes = m_changes;
    }
    return m_shared;
}

std::function<ModelPtr(const std::stop_token&)> Debugger::steppedModel() const
{
    return [state = shared()](const std::stop_token& stop) {
        const std::unique_lock lock = state->waitForTurn(stop);
        return state->stepped(stop);
    };
}

std::function<RunTokens(const std::stop_token&)> Debugger::tokens() const
{
    return [state = shared()](const std::stop_token& stop) {
        const std::unique_lock lock = state->waitForTurn(stop);
        return state->inputs ? state->ensureRun(stop).tokens() : RunTokens();
    };
}

TensorSource Debugger::tensors() const
{
    return [shared = shared()](TensorId id, const std::stop_token& stop) {
        return shared->model && id.tensor != noIndex ? shared->value(id, stop) : Tensor();
    };
}

std::set<NodeId> Debugger::breakpointNodes() const
{
    std::set<NodeId> nodes;
    for (const std::string& text :
         m_workspace.model() ? m_workspace.settings().list(option::breakAt) : Settings::Values()) {
        const Result<Breakpoint> breakpoint = checkedBreakpoint(*m_workspace.model(), text);
        if (breakpoint && breakpoint->kind == Breakpoint::Kind::Node)
            nodes.insert(breakpoint->node);
    }
    return nodes;
}

void Debugger::toggleBreakpoint(NodeId node)
{
    if (node.node != noIndex)
        m_workspace.toggleOption(option::breakAt, breakpointTextFor(node));
}

/// Runs on until the rule that `makeRule(interpreter)` gives, or a breakpoint, says to stop. A layer is always
/// finished.
template <class MakeRule>
void Debugger::advance(const MakeRule& makeRule)
{
    const std::shared_ptr<const Comparison>& comparison = m_workspace.comparison();
    enqueue({[makeRule, settings = m_workspace.settings(), comparison](Run& run, const Progress& progress) {
        const Model& model = run.interpreter().model();
        const std::vector<Breakpoint> breakpoints = breakpointsOf(model, settings);
        const SqnrByTensor sqnr =
            sqnrFor(breakpoints, comparison && comparison->isComplete ? comparison.get() : nullptr);
        const ShouldStop rule = makeRule(run.interpreter());
        std::optional<std::string> reason;
        run.proceed(
            [&](const Step& step) {
                progress.observer("Running", step.progress);
                if (!reason)
                    reason = breakReason(breakpoints, model, step, sqnr);
                return step.endsLayer && (reason || (rule && rule(step)));
            },
            progress.stop);
        return reason.value_or("");
    }});
}

void Debugger::step()
{
    advance([model = m_workspace.model()](Interpreter& interpreter) -> ShouldStop {
        const int graph = interpreter.state().stack.back().graph;
        return [graph, isPlumbing = findShapePlumbing(model->graphs[graph]), rule = interpreter.afterLayer()](
                   const Step& step) { return rule(step) && (step.id.graph != graph || !isPlumbing[step.layerNode]); };
    });
}

void Debugger::stepInto()
{
    advance([](Interpreter&) { return Interpreter::afterAnyLayer(); });
}

void Debugger::stepOut()
{
    advance([](Interpreter& interpreter) { return interpreter.afterCall(); });
}

void Debugger::resume()
{
    advance([](Interpreter&) { return ShouldStop(); });
}

void Debugger::runTo(NodeId node)
{
    if (node.node == noIndex)
        return;
    const NodeId layer{node.graph, m_workspace.layers(node.graph).of(node.node).node};
    advance([layer](Interpreter& interpreter) -> ShouldStop {
        interpreter.rewindBefore(layer);
        return [layer](const Step& step) { return NodeId{step.id.graph, step.layerNode} == layer; };
    });
}

void Debugger::runToPartitionEnd()
{
    std::vector<std::vector<bool>> ends;
    if (const std::shared_ptr<const Delegation>& delegation = m_workspace.delegation()) {
        for (const GraphDelegation& graph : delegation->graphs)
            ends.push_back(partitionEnds(m_workspace.layers(static_cast<int>(ends.size())), graph.partitionOfNode));
    }
    advance([ends](Interpreter&) -> ShouldStop {
        return [ends](const Step& step) {
            return step.id.graph < std::ssize(ends) && ends[step.id.graph][step.layerNode];
        };
    });
}

void Debugger::runToInputEnd()
{
    const ModelPtr& model = m_workspace.model();
    const Settings& settings = m_workspace.settings();
    if (model && !settings.has(option::stream) && keepsTokensInCache(*model, entryGraph(*model, settings)))
        m_workspace.setOption(option::stream, {"true"});
    advance([](Interpreter& interpreter) -> ShouldStop {
        return [&interpreter](const Step&) { return interpreter.isFinished(); };
    });
}

void Debugger::stepBack()
{
    enqueue({[model = m_workspace.model()](Run& run, const Progress& progress) {
        Interpreter& interpreter = run.interpreter();
        interpreter.stepBack(progress.stop);
        const int graph = interpreter.state().current().graph;
        const std::vector<bool> isPlumbing = findShapePlumbing(model->graphs[graph]);
        for (NodeId at = interpreter.state().current(); at.graph == graph && at.node != noIndex && isPlumbing[at.node];
             at = interpreter.state().current())
            interpreter.stepBack(progress.stop);
        return std::string();
    }});
}

void Debugger::restart()
{
    pause();
    enqueue({[](Run& run, const Progress&) {
        run.interpreter().restart();
        return std::string();
    }});
}

void Debugger::pause()
{
    m_queue.clear();
    m_pause.request_stop();
}

void Debugger::change(TensorId id, std::function<Tensor(const Tensor&)> edit)
{
    // Before the first step the user sees values of a run that has not begun, so begin it and go that far.
    if (!state().isUnderWay())
        runTo({id.graph, m_workspace.model()->graphs[id.graph].tensors[id.tensor].producer});
    enqueue({[id, edit = std::move(edit)](Run& run, const Progress&) {
                 run.interpreter().change(id, edit(run.interpreter().value(id)));
                 return std::string();
             },
             true});
}

void Debugger::undoChange()
{
    enqueue({[](Run& run, const Progress&) {
                 run.interpreter().undoChange();
                 return std::string();
             },
             true});
}

void Debugger::enqueue(Move move)
{
    if (!m_workspace.ensureInputs())
        return;
    m_queue.push_back(std::move(move));
    if (!isRunning())
        startNextMove();
}

void Debugger::startNextMove()
{
    const Move move = std::move(m_queue.front());
    m_queue.pop_front();
    m_pause = {};
    // A pause still reports where the run stands, so it has a token of its own.
    m_job->start([shared = shared(), move, pause = m_pause.get_token()](
                     const Progress& progress) { return shared->make(move, {pause, progress.observer}); },
                 [this, selects = !move.changesTensors](Result<Report> report) {
                     finishMove(report ? std::move(*report) : Report{.problem = report.error()}, selects);
                 });
}

void Debugger::finishMove(Report report, bool selectsCurrent)
{
    if (report.changes) {
        m_changes = report.changes;
        ++m_changesVersion;
    }
    m_report = std::move(report);
    const std::optional<Error> problem = m_report.problem;
    if (problem && problem->kind() != Error::Kind::Cancelled)
        m_queue.clear();
    emit stateChanged();
    if (selectsCurrent && state().isUnderWay())
        m_workspace.selectNode(blockedAt().node == noIndex ? state().current() : blockedAt());
    if (problem)
        m_workspace.reportFailure(*problem);
    if (!m_queue.empty() && !isRunning())
        startNextMove();
}

} // namespace layerscope
