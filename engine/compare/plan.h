#pragma once

#include "engine/compare/body_runs.h"
#include "engine/compare/pairing.h"
#include "engine/precision/what_if.h"
#include "engine/tensors/error_sums.h"

namespace layerscope {

/// One output of one layer.
struct Row {
    std::size_t layer = 0;
    LayerOutput output;
};

/// The two sides of a comparison, and how they correspond. Nodes and tensors go by their inlined indices.
struct ComparisonPlan {
    ComparisonKind kind = ComparisonKind::FloatShadow;
    Edits subject;
    Edits reference;
    Layers layers;
    std::vector<Row> rows;
    /// Only with a reference model; otherwise both sides have the same tensors.
    Pairing pairing;
    /// Only with a device: its tensors, and perhaps those of a second dump that stands in for the engine.
    std::shared_ptr<const Trace> device;
    std::shared_ptr<const Trace> referenceDevice;
    /// Only with a device: the model's inputs that neither the user nor the trace gave.
    std::vector<int> unknownInputs;
    /// The measured tensors at which the output is judged; see `findProbes`.
    std::vector<int> probes;

    /// False for a float model that is compared only with itself, and so needs just one run.
    bool hasFigures = true;

    const Graph& graph() const { return subject.graph(); }
    const Layer& layerOf(const Row& row) const { return layers.all[row.layer]; }
    /// The layer's main operator, in its float form.
    const Node& operatorOf(const Row& row) const { return subject.shadow->main().nodes[layerOf(row).node]; }
    bool isPaired(int measured) const;
    const Inlining& inlining() const { return *subject.inlining; }
    /// The model's own graph that the row's layer is in.
    int graphOf(const Row& row) const { return inlining().graphOf(layerOf(row).node); }
    /// "#5", or "#2:5" for a node of subgraph 2.
    std::string numberOf(int node) const;
    /// "#5 CONV_2D"
    std::string labelOf(int node) const;
    WhatIf whatIf(Change change, const std::vector<int>& nodes) const;
};

/// For a worker that has only its share of the threads.
ComparisonPlan withThreads(ComparisonPlan plan, int threads);

/// Both sides' values for one input, by the model's tensor indices unless said otherwise.
struct Observation {
    Sample sample;
    /// As they are stored.
    Tensors values;
    /// Real values. An unpaired layer has what it makes of the reference's inputs, so that the next can be fed.
    Tensors reference;
    /// By the reference model's own indices.
    Tensors referenceRun;
    /// With a device: what each layer computes here from the device's inputs.
    Tensors replayed;
    std::optional<Error> failure;
    /// Each run of a subgraph, as `values`, `referenceRun` and `replayed` have its last.
    std::shared_ptr<const BodyRuns> bodyRuns;
    std::shared_ptr<const BodyRuns> referenceBodyRuns;
    std::shared_ptr<const BodyRuns> replayedBodyRuns;
    /// The graph whose layers can be isolated with these values.
    RunPlace place;
};

/// Runs the two sides of a plan, which must outlive it. One thread uses it at a time.
class Comparer {
public:
    Comparer(const ComparisonPlan& plan, const std::stop_token& stop);

    PassRunner& subject() { return m_subject; }

    Observation observe(const Sample& sample);

    /// Shows `visit` each run of a subgraph that both sides made, until it returns false.
    void forEachBodyRun(const Observation& observation, int graph,
                        const std::function<bool(const Observation&)>& visit);

    /// The reference's values, ready for `isolate`.
    Pass feed(const Observation& observation) const;
    /// What the layer computes from the reference's inputs, before it is rounded; one for each of its outputs.
    Tensors isolate(const Layer& layer, Pass& fed);
    /// The reference's values at the probes if only this output were computed and stored as the model does.
    /// Empty if it is not computed for this input.
    Tensors probesWithOnly(const Observation& observation, const Row& row);

private:
    void addDevice(Observation& observation);
    Tensor fromTwin(const Tensors& twinValues, int measured, const Tensor& like) const;
    void translateTwin(Observation& observation);
    void takeReferenceOfBody(Observation& observation);
    bool showBodyRun(Observation& observation, int graph, const RunKey& key);
    void showLastBodyRuns(Observation& observation);
    /// In the form of the reference model's own tensor.
    Tensor replacementFor(const Observation& observation, const Row& row, const Tensor& replaced);

    const ComparisonPlan& m_plan;
    PassRunner m_subject;
    PassRunner m_reference;
};

} // namespace layerscope
