#pragma once

#include "engine/stepping/run_state.h"
#include "engine/stepping/run_tokens.h"
#include "model/base/progress.h"
#include "model/files/trace.h"

#include <QObject>

#include <deque>
#include <functional>
#include <memory>
#include <set>

namespace layerscope {

class Job;
class Run;
class Settings;
class Workspace;

/// Gives a tensor's value, or no value if it has none yet. It may compute or wait, so call it only inside a job.
using TensorSource = std::function<Tensor(TensorId, const std::stop_token&)>;

/// The workspace's one current step. Moves are queued, and made in the background.
class Debugger : public QObject {
    Q_OBJECT

public:
    explicit Debugger(Workspace& workspace);
    ~Debugger() override;

    /// Not under way until the user first steps.
    const RunState& state() const { return m_report.state; }
    /// "Paused after #8 CONV_2D · breakpoint: clipped>0.1"; empty while no run is under way.
    const std::string& statusText() const { return m_report.status; }
    /// The node that the run cannot get past, or `noIndex`.
    NodeId blockedAt() const { return m_report.blockedAt; }
    bool isRunning() const;
    Job& job() const { return *m_job; }

    /// While a run is under way, it has what has run so far. Before that, if there is an input, it has every tensor,
    /// by running as far as it must; those of a subgraph are of its last run. Weights are always there.
    TensorSource tensors() const;
    /// The model that is stepped: the open one, with what is simulated or tried. Call the result only inside a job.
    std::function<ModelPtr(const std::stop_token&)> steppedModel() const;
    /// The tokens that the values of `tensors` are of. Call the result only inside a job.
    std::function<RunTokens(const std::stop_token&)> tokens() const;

    /// The nodes that have a breakpoint of their own.
    std::set<NodeId> breakpointNodes() const;
    void toggleBreakpoint(NodeId node);

    /// Passes over shape plumbing, as `stepBack` does.
    void step();
    void stepInto();
    void stepOut();
    void stepBack();
    /// Backward too, if the layer has already run.
    void runTo(NodeId node);
    void runToPartitionEnd();
    /// To the end of the current token or sample. A language model is first made to stream, if it does not yet.
    void runToInputEnd();
    void resume();
    void pause();
    void restart();

    /// `edit` gets the tensor's value, or none if it has not been computed, and gives the new one. It runs in a job.
    void change(TensorId id, std::function<Tensor(const Tensor&)> edit);
    void undoChange();
    /// Every changed tensor, in place of the option "change". Nothing until the user changes one or undoes a change.
    const std::optional<Trace>& changes() const { return m_changes; }
    /// Grows each time that `changes` becomes different.
    int changesVersion() const { return m_changesVersion; }

    /// Ends the run and its changes without a signal, for a workspace that is about to announce another model or input.
    void reset();

signals:
    /// Also when the values that `tensors` gives have changed.
    void stateChanged();
    void breakpointsChanged();

private:
    struct Shared;
    struct Report {
        RunState state;
        std::string status;
        NodeId blockedAt;
        std::optional<Error> problem;
        /// Only if the move has made them different.
        std::optional<Trace> changes;
    };
    struct Move {
        /// Gives why it stopped early, if it did.
        std::function<std::string(Run&, const Progress&)> make;
        bool changesTensors = false;
    };

    std::shared_ptr<Shared> shared() const;
    void follow(const Settings& before, bool modelOrInputs);
    void endRun();
    template <class MakeRule>
    void advance(const MakeRule& makeRule);
    void enqueue(Move move);
    void startNextMove();
    void finishMove(Report report, bool selectsCurrent);

    Workspace& m_workspace;
    Job* m_job;
    mutable std::shared_ptr<Shared> m_shared;
    std::deque<Move> m_queue;
    std::stop_source m_pause;
    Report m_report;
    std::optional<Trace> m_changes;
    int m_changesVersion = 0;
};

} // namespace layerscope
