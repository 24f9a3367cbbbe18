#include "engine/analysis/compare.h"

#include "engine/analysis/diagnoses/diagnoses.h"
#include "engine/analysis/summary.h"
#include "engine/input/feed.h"
#include "engine/precision/float_shadow.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace layerscope {
namespace {

/// Each costs a part of a float run, which keeps the whole diagnosis linear in the model's depth.
constexpr std::size_t mostSuspects = 12;
/// Three inputs are kept whole, and more only where that is needed to see each branch taken.
constexpr std::size_t mostKeptInputs = 8;

ComparisonKind kindOf(const ComparisonRequest& request)
{
    if (request.device)
        return ComparisonKind::Device;
    if (request.twin)
        return ComparisonKind::ReferenceModel;
    return request.scheme ? ComparisonKind::Simulation : ComparisonKind::FloatShadow;
}

/// Throws the first input's error if none can be read.
std::pair<std::size_t, Sample> firstUsable(const InputSet& inputs, const Progress& progress)
{
    for (std::size_t index = 0; index < inputs.names.size(); ++index) {
        throwIfCancelled(progress.stop);
        if (Result<Sample> sample = attempt([&] { return inputs.load(index); }))
            return {index, std::move(*sample)};
    }
    return {0, inputs.load(0)};
}

/// Where the user gave no input and the trace has one, it is that one.
Sample deviceSample(const ComparisonRequest& request, const InputSet& inputs)
{
    const Graph& graph = request.model->main();
    Sample sample = inputs.load(request.shownInput);
    for (const std::size_t position : inputs.noiseInputs) {
        const Tensor traced = request.device->find(graph.inputs[position]);
        if (!traced)
            continue;
        Sample own;
        feedArray(own, *request.model, graph, graph.inputs[position], traced);
        sample.tensors[position] = own.tensors.front();
        sample.real[position] = own.real.front();
        if (inputs.isNoise)
            sample.name = "the trace's own input";
    }
    return sample;
}

Study designStudy(const ComparisonRequest& request, const InputSet& inputs, const Sample& sample,
                  const Progress& progress)
{
    Study study{.kind = kindOf(request),
                .subject = asShipped(*request.model, request.execution),
                .device = request.device,
                .referenceDevice = request.referenceDevice};
    study.layers = study.inlining().layers;
    for (std::size_t layer = 0; layer < study.layers.all.size(); ++layer) {
        for (const LayerOutput& output : study.layers.all[layer].outputs)
            study.rows.push_back({layer, output});
    }
    for (const std::size_t position : inputs.noiseInputs) {
        if (const int input = study.graph().inputs[position]; study.device && !study.device->find(input))
            study.unknownInputs.push_back(input);
    }
    study.reference = request.twin ? asShipped(*request.twin, request.execution) : inFloat(study.subject);
    study.hasFigures = study.kind != ComparisonKind::FloatShadow || hasReducedPrecision(*study.subject.model);
    if (request.scheme)
        study.subject = simulate(study.subject, *request.scheme, request.calibrationInputs.value_or(inputs), progress);
    if (request.twin) {
        progress.report("Pairing layers", 0);
        OverlayRunner model(study.subject, progress.stop);
        OverlayRunner twin(study.reference, progress.stop);
        study.pairing = naming(request.against, [&] { return pairLayers(model, study.layers, twin, sample); });
    }
    return study;
}

Baseline baselineOf(const Examination& examination)
{
    const Study& study = examination.study;
    Baseline baseline{.floatWeights = study.pairing.weights};
    if (study.device)
        return baseline;
    for (std::size_t row = 0; row < study.rows.size(); ++row)
        baseline.ranges[study.rows[row].output.measured] = examination.tally.rows[row].extremes;
    for (const Layer& layer : study.layers.all) {
        const std::optional<Weights> stored = examination.storedWeightsOf(layer.node);
        if (!stored)
            continue;
        baseline.storedWeights[layer.node] = *stored;
        if (study.kind == ComparisonKind::Simulation) {
            if (const auto original = realWeights(study.reference, examination.first().referenceRun, layer.node))
                baseline.floatWeights[layer.node] = *original;
        }
    }
    return baseline;
}

/// Takes one request from its study to its measurements. It stays in place, because the bench refers to the study.
class Examiner {
public:
    Examiner(const ComparisonRequest& request, const InputSet& inputs, const Progress& progress);

    const Examination& examination() const { return m_examination; }
    Comparison figures() const;

private:
    void measure(const Sample& first, bool isFinal);
    std::optional<Observation> observe(std::size_t input);

    const ComparisonRequest& m_request;
    const InputSet& m_inputs;
    const Progress& m_progress;
    Examination m_examination;
    std::optional<Bench> m_bench;
};

Examiner::Examiner(const ComparisonRequest& request, const InputSet& inputs, const Progress& progress)
    : m_request(request), m_inputs(inputs), m_progress(progress)
{
    require(!request.device || request.whatIfs.empty(), "a change cannot be tried on a device's trace");
    const auto [index, sample] =
        request.device ? std::pair(request.shownInput, deviceSample(request, inputs)) : firstUsable(inputs, progress);
    m_examination.firstInput = index;
    m_examination.isNoise = inputs.isNoise;
    m_examination.study = designStudy(request, inputs, sample, progress);
    measure(sample, request.whatIfs.empty());
    if (request.whatIfs.empty())
        return;

    m_examination.outputDbBefore = m_examination.tally.output.sqnrDb();
    for (const WhatIf& whatIf : request.whatIfs)
        applyWhatIf(m_examination.study.subject, m_examination.study.layers, m_examination.baseline, whatIf);
    measure(sample, true);
}

std::optional<Observation> Examiner::observe(std::size_t input)
{
    if (m_examination.tally.skipped.contains(input))
        return {};
    return m_bench->observe(m_inputs.load(input));
}

void Examiner::measure(const Sample& first, bool isFinal)
{
    Study& study = m_examination.study;
    const std::size_t count = m_inputs.names.size();
    m_progress.report("Comparing", 0);
    m_bench.emplace(study, m_progress.stop);
    m_examination.observations = {m_bench->observe(first)};
    study.probes = findProbes(study, m_examination.first().reference);
    m_examination.tally = tallyOf(study, *m_bench, m_examination.first(), m_examination.firstInput);
    if (count > 1 && !study.device) {
        if (isFinal && m_request.early)
            m_request.early(figures());
        m_examination.tally += tallyInputs(study, m_inputs, m_examination.firstInput, m_progress);
    }
    if (!m_examination.outputDbBefore)
        m_examination.baseline = baselineOf(m_examination);
    if (!isFinal || study.device)
        return;

    std::set kept{count / 2, count - 1};
    for (const auto& [graph, body] : m_examination.tally.bodies) {
        if (body.input && kept.size() < mostKeptInputs)
            kept.insert(*body.input);
    }
    for (const std::size_t input : kept) {
        if (auto observation = input == m_examination.firstInput ? std::nullopt : observe(input))
            m_examination.observations.push_back(std::move(*observation));
    }
    if (m_examination.tally.nonFiniteInput)
        m_examination.nonFinite = observe(*m_examination.tally.nonFiniteInput);
}

Comparison Examiner::figures() const
{
    Comparison comparison = summarize(m_examination, m_inputs);
    comparison.against = m_request.against;
    comparison.notes.insert(comparison.notes.begin(), m_request.notes.begin(), m_request.notes.end());
    comparison.valuesDifferFromModel = m_request.scheme || m_request.device || !m_request.whatIfs.empty();
    for (const WhatIf& whatIf : m_request.whatIfs)
        comparison.whatIfs.push_back(whatIf.text());
    if (m_request.device && m_inputs.names.size() > 1)
        comparison.notes.push_back(
            fmt::format("A trace is of one input; it was compared on {}.", m_inputs.names[comparison.shownInput]));
    if (m_request.device)
        comparison.inputNames[comparison.shownInput] = m_examination.first().sample.name;
    comparison.isComplete = false;
    return comparison;
}

} // namespace

Comparison compare(const ComparisonRequest& request, const InputSet& inputs, const Progress& progress)
{
    Examiner examiner(request, inputs, progress);
    Comparison comparison = examiner.figures();
    if (request.shownInput != comparison.shownInput &&
        !examiner.examination().tally.skipped.contains(request.shownInput))
        comparison = withInputShown(std::move(comparison), inputs, request.shownInput, progress.stop);
    if (request.early)
        request.early(comparison);

    const std::vector<Suspect> suspects =
        request.device ? std::vector<Suspect>() : findSuspects(examiner.examination(), mostSuspects, progress);
    for (const Suspect& suspect : suspects)
        comparison.layers[suspect.row].soloDb = suspect.soloDb;
    comparison.findings = diagnose(examiner.examination(), suspects, progress);
    comparison.isComplete = true;
    return comparison;
}

Comparison withInputShown(Comparison comparison, const InputSet& inputs, std::size_t input, const std::stop_token& stop)
{
    showObservation(comparison, Bench(*comparison.study, stop).observe(inputs.load(input)), inputs);
    comparison.shownInput = input;
    return comparison;
}

std::vector<Change> possibleChanges(const Comparison& comparison, NodeId node)
{
    const auto layer = std::ranges::find(comparison.layers, node, &LayerError::nodeId);
    if (comparison.kind == ComparisonKind::Device || layer == comparison.layers.end() || !layer->own)
        return {};
    const Study& study = *comparison.study;
    const Storage& storage = study.subject.storage[study.rows[layer - comparison.layers.begin()].output.measured];
    std::vector<Change> changes;
    if (storage.hasSteps())
        changes = {Change::Recalibrate, Change::Int16};
    if (layer->weights && std::isfinite(layer->weights->sqnrDb))
        changes.insert(changes.end(), {Change::Requantize, Change::PerChannel});
    if (!storage.isExact() || layer->own->mse > 0)
        changes.push_back(Change::Float);
    return changes;
}

MixedPrecision suggestMixedPrecision(const ComparisonRequest& request, const InputSet& inputs,
                                     const MixedPrecisionGoal& goal, const Progress& progress)
{
    require(!request.device,
            "mixed precision is suggested from a reference or a simulation, not from a device's trace");
    Examiner examiner(request, inputs, progress);
    return chooseLayersToRaise(examiner.examination(), inputs, goal, progress);
}

} // namespace layerscope
