#pragma once

#include "engine/runtime/executor.h"
#include "engine/stepping/run_state.h"
#include "model/files/trace.h"

#include <functional>
#include <limits>
#include <memory>

namespace layerscope {

class Scope;
struct BodyRun;
struct StepOrder;

struct InterpreterOptions {
    ExecutionOptions execution;
    /// The graph to run: the main one, or a signature's.
    int graph = 0;
    /// Past this many bytes of tensors, some are dropped, and computed again when they are asked for.
    std::int64_t memoryBudget = std::numeric_limits<std::int64_t>::max();
    /// Each node reads its inputs from here, wherever the trace has them.
    std::shared_ptr<const Trace> replay;
    /// Outputs for nodes that cannot run.
    std::shared_ptr<const Trace> supplied;
    /// Of an edited model: the one whose layers a step goes by.
    ModelPtr original;
};

/// A node that has just run.
struct Step {
    NodeId id;
    /// 0 in the outermost graph.
    int depth = 0;
    /// The main node of its layer.
    int layerNode = noIndex;
    bool endsLayer = false;
    /// How far the outermost graph has come, from 0 to 1.
    double progress = 0;
    /// Where its outputs belong in a trace, but for the tensor.
    TraceKey key;
    NodeResult result;
    NodeRecord record;
};

/// Runs a model node by node, forward and back, into subgraphs and out. One thread uses it at a time.
class Interpreter {
public:
    /// Asked after each node.
    using ShouldStop = std::function<bool(const Step&)>;

    /// Throws for a graph with a cycle.
    Interpreter(ModelPtr model, Tensors inputs, InterpreterOptions options = {});
    ~Interpreter();
    Interpreter(const Interpreter&) = delete;
    Interpreter& operator=(const Interpreter&) = delete;

    /// Runs on until told to stop, or to the end. If it is cancelled, or a node cannot run, it throws and stays
    /// before that node, with everything earlier intact.
    void run(const ShouldStop& shouldStop = {}, const std::stop_token& stop = {});
    /// Rules for `run`, from where it stands now: one layer of this graph, one layer at any depth, the rest of the
    /// call.
    ShouldStop afterLayer() const;
    static ShouldStop afterAnyLayer();
    ShouldStop afterCall() const;

    /// Takes back one layer, with recurrent state. From a graph's start it goes to the end of the iteration or the
    /// input before, or else out of the call.
    void stepBack(const std::stop_token& stop = {});
    /// Goes back to just before this node's layer, if it has run and its graph is on the call stack.
    void rewindBefore(NodeId id);
    /// To the start of the first input, with fresh state. Changes stay.
    void restart();
    /// Starts on the next input of a stream, keeping the state. The run must have finished.
    void feed(Tensors inputs);

    /// For a run that nobody will step back through: each tensor goes after its last reader, and a stream's inputs
    /// after their run, but for the first. A tensor that is asked for all the same is computed again.
    void keepOnlyWhatIsNeeded() { m_keepsAll = false; }

    /// What a node would read now; no value if its node has not run, or its graph is not on the call stack.
    Tensor value(TensorId id);
    /// Of the outermost graph.
    Tensors outputs();

    /// Replaces a tensor of the innermost graph for every later read. What was computed from it is stale until the
    /// run goes on. Changing all outputs of a node that cannot run gets past it.
    void change(TensorId id, const Tensor& replacement);
    void undoChange();
    /// The changed tensors, each with its latest values.
    Trace changes() const;
    /// Adds those of another run, in any graph, iteration or input, and starts again.
    void restoreChanges(const Trace& earlier);

    bool isFinished() const;
    /// Counts the inputs fed before this one.
    int invocation() const { return static_cast<int>(m_invocations.size()) - 1; }
    RunState state() const;
    const Model& model() const { return m_executor.model(); }
    /// The most bytes that the outermost graph's store has held.
    std::int64_t peakBytes() const;

private:
    struct Level;
    struct Invocation {
        Tensors inputs;
        RecurrentState stateBefore;
    };
    struct Change {
        TraceKey key;
        Tensor value;
    };

    Scope& innermost() const;
    const StepOrder& orderOf(int graph);
    TraceKey keyOf(const Scope& scope, int tensor) const;
    Tensor changedValue(const Scope& scope, int tensor) const;
    void enter(int graph, Tensors given, std::optional<std::int64_t> iteration);
    void beginInvocation();

    std::optional<Step> advance(const std::stop_token& stop);
    std::optional<Step> beginNode(const std::stop_token& stop);
    std::optional<Step> continueCall(Tensors previous);
    Step finishNode(NodeResult result, NodeRecord record);
    std::optional<Tensors> suppliedOutputs() const;
    void refreshStale(const std::stop_token& stop);
    void returnToPreviousBody(const std::stop_token& stop);

    InterpreterOptions m_options;
    Executor m_executor;
    std::vector<std::unique_ptr<StepOrder>> m_orders;
    std::vector<Invocation> m_invocations;
    std::vector<Change> m_changes;
    std::vector<Level> m_stack;
    RecurrentState m_state;
    std::int64_t m_bodiesRun = 0;
    bool m_keepsAll = true;
};

} // namespace layerscope
