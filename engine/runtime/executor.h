#pragma once

#include "engine/kernels/arithmetic.h"
#include "model/base/error.h"
#include "model/graph/model.h"

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <stop_token>

namespace layerscope {

/// Everything that outlives a node. Tensors are shared, so a copy is a cheap snapshot. Empty before the first run.
struct RecurrentState {
    /// TFLite variable tensors that have been written.
    std::map<TensorId, Tensor> variables;
    /// Resource variables, by handle.
    std::map<std::int32_t, Tensor> resources;
    /// The subgraphs that CALL_ONCE has run.
    std::set<int> initialized;

    bool empty() const { return variables.empty() && resources.empty() && initialized.empty(); }
};

struct NodeResult {
    /// One for each of the node's outputs; no value where it is omitted.
    Tensors outputs;
    ClipCounts clipped;
};

struct ExecutionOptions {
    Arithmetic arithmetic;
    int threads = 1;
};

/// Runs any one node on any values, keeping what it prepared. It has no position. One thread uses it at a time.
class Executor {
public:
    explicit Executor(ModelPtr model, ExecutionOptions options = {});
    ~Executor();
    Executor(const Executor&) = delete;
    Executor& operator=(const Executor&) = delete;

    const Model& model() const { return *m_model; }
    const ExecutionOptions& options() const { return m_options; }

    /// The node's `operands()`. `valueOf` is asked first; constants and variables fill in where it gives no value.
    Tensors gatherOperands(NodeId id, const RecurrentState& state, const std::function<Tensor(int)>& valueOf) const;

    /// Runs subgraphs to their end. Throws an error of kind CannotRun that names the node.
    NodeResult run(NodeId id, std::span<const Tensor> operands, RecurrentState& state,
                   const std::stop_token& stop = {});

    /// Runs a whole graph. `values` has an entry for each of its tensors, with the inputs filled in; it gains the rest.
    void runGraph(int graphIndex, Tensors& values, RecurrentState& state, const std::stop_token& stop = {});

    /// The last part of `run`, for outputs that came another way: stores them as the model declares.
    void completeResult(NodeId id, NodeResult& result) const;

private:
    struct Prepared;

    const Model& floatModel();
    Tensors realOperands(NodeId id, std::span<const Tensor> operands);
    NodeResult runKernel(NodeId id, std::span<const Tensor> operands, RecurrentState& state);
    NodeResult dispatch(NodeId id, std::span<const Tensor> operands, RecurrentState& state,
                        const std::stop_token& stop);

    ModelPtr m_model;
    /// Made for the first emulated node.
    std::optional<Model> m_floatModel;
    ExecutionOptions m_options;
    std::vector<std::vector<std::unique_ptr<Prepared>>> m_prepared;
    int m_depth = 0;
    std::int64_t m_bodiesRun = 0;
};

void requireNoCycle(const Graph& graph);

/// The values that a graph starts from: `inputs` in their places, with the model's quantization attached.
Tensors initialValues(const Graph& graph, std::span<const Tensor> inputs);

/// The value of a tensor that no node computes: a constant, or a variable as `state` has it. Otherwise no value.
Tensor storedValue(const Model& model, TensorId id, const RecurrentState& state);

/// The tensor's entry in the values of a run, or else its constant, if it has one.
Tensor valueOrConstant(const Graph& graph, const Tensors& values, int tensor);

/// One fresh run of the main graph, with every tensor kept, by tensor index. Constants are left out.
Tensors runModel(const ModelPtr& model, std::span<const Tensor> inputs, const ExecutionOptions& options = {},
                 const std::stop_token& stop = {});

} // namespace layerscope
