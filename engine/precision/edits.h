#pragma once

#include "engine/input/input_set.h"
#include "engine/precision/dynamic_layers.h"
#include "engine/precision/inlining.h"
#include "engine/runtime/executor.h"
#include "engine/runtime/storage.h"

#include <map>

namespace layerscope {

struct BodyRun;
struct Pass;

/// A weighted node's constants, in the layout that its model has them.
struct Weights {
    Tensor values;
    /// No value if there is none.
    Tensor bias;
    int channelAxis = 0;
};

/// A model at some precision: the file's own, float, a simulated one, or any of them with layers changed.
/// A node runs either as the file has it, or emulated: in float32, with its outputs then rounded to their storage.
struct Edits {
    /// With its subgraphs inlined. Every index here is one of its main graph.
    ModelPtr model;
    std::shared_ptr<const Inlining> inlining;
    /// Its `floatShadow`.
    ModelPtr shadow;
    /// These four have an entry for each tensor.
    std::vector<Storage> storage;
    std::vector<Interval> activations;
    std::vector<bool> isFixed;
    /// The insides of a dynamic layer, whose units change with its precision.
    std::vector<bool> isUnitless;
    DynamicLayers dynamicLayers;
    /// For each node.
    std::vector<bool> isEmulated;
    /// By node: what an emulated one computes with instead of its own constants.
    std::map<int, Weights> weights;
    ExecutionOptions execution;

    const Graph& graph() const { return model->main(); }
    /// Float32 values as that tensor's storage holds them.
    Tensor stored(int tensor, const Tensor& real) const;
    /// A value that a call hands over, as that tensor holds it.
    Tensor held(int tensor, const Tensor& value) const;
    /// Also emulates the nodes that write and read the tensor.
    void setStorage(int tensor, const Storage& changed);
    void setWeights(int node, Weights changed);
};

Edits asShipped(const Model& model, const ExecutionOptions& execution);
/// Every node emulated, and nothing rounded.
Edits inFloat(Edits edits);

/// Tells the runs of one subgraph apart, alike in a model and its twin.
struct RunKey {
    /// One number for each enclosing loop, outermost first.
    std::vector<std::int64_t> iterations;
    /// For each enclosing subgraph that several nodes run: which of them did, unless it was the first.
    std::vector<int> laterCallers;

    auto operator<=>(const RunKey&) const = default;
};

struct RunPlace {
    /// From the main graph to the one that is running.
    std::vector<int> graphs{0};
    RunKey key;

    int graph() const { return graphs.back(); }
};

/// Is told of a pass as it goes on. Either may be empty.
struct Watcher {
    /// May replace the node's outputs.
    std::function<void(int node, Pass&)> afterNode;
    std::function<void(const Pass&)> afterBody;
};

/// The values of one run, by tensor index. Constants are left out, as is whatever depends on a node that failed.
struct Pass {
    Tensors values;
    std::optional<Error> failure;
    RecurrentState state;
    RunPlace place;
    Watcher watcher;
};

/// A weighted node's constants as they are stored (codes, if they are quantized), or as real values.
/// Nothing for another node. `values` are those of a run, which holds the constants that nodes compute.
std::optional<Weights> storedWeights(const Edits& edits, const Tensors& values, int node);
std::optional<Weights> realWeights(const Edits& edits, const Tensors& values, int node);

/// Runs an edits. One thread uses it at a time.
class PassRunner {
public:
    PassRunner(Edits edits, std::stop_token stop);

    const Edits& edits() const { return m_edits; }

    /// Nothing has run yet: the sample's tensors are in place, in the storage that the edits gives them.
    Pass begin(const Sample& sample) const;
    /// A subgraph's tensors are left with the values of its last run.
    Pass run(const Sample& sample, Watcher watcher = {});
    /// A node whose operands are missing is skipped, and the first failure is kept in `pass`. So is a node of another
    /// graph than the one that the pass is in: its caller runs it.
    void runNode(int node, Pass& pass);
    /// The same with the node's weights, but with outputs left unrounded.
    void runUnrounded(int node, Pass& pass);
    /// Replaces a tensor and computes again all that depends on it.
    Tensors runFrom(Tensors values, int tensor, const Tensor& replacement);

private:
    enum class Mode : std::uint8_t { Native, Emulated, Unrounded };

    void execute(int node, Mode mode, Pass& pass);
    void executeTogether(const std::vector<int>& nodes, Mode mode, Pass& pass);
    Tensors compute(int node, Mode mode, Pass& pass);
    Tensors realOperands(int index, const Pass& pass);
    /// Nothing for a node whose subgraph is not one that is run.
    std::optional<Tensors> runCall(int node, Pass& pass);
    std::optional<Tensors> runCallOnReals(int node, Pass& pass);
    Tensors runBody(int caller, const BodyRun& run, Pass& pass);

    Edits m_edits;
    std::stop_token m_stop;
    Executor m_native;
    Executor m_emulating;
    std::int64_t m_bodiesRun = 0;
    /// Kept between runs, so that kernels need not pack their weights again.
    std::map<int, Tensors> m_fixedOutputs;
    std::map<std::pair<int, std::size_t>, Tensor> m_realConstants;
};

} // namespace layerscope
