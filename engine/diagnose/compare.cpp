#include "engine/diagnose/compare.h"

#include "engine/answers/task_rules.h"
#include "engine/compare/text/continuation.h"
#include "engine/diagnose/diagnoses.h"
#include "engine/diagnose/make_plan.h"
#include "engine/diagnose/summary.h"
#include "engine/diagnose/thresholds.h"
#include "engine/input/feed.h"
#include "engine/input/subset.h"
#include "engine/input/token_inputs.h"
#include "engine/truth/read_truth.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <set>

namespace layerscope {
namespace {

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
    require(request.whatIfs.empty(), "a change cannot be tried on a device's trace");
    const Graph& graph = request.model->main();
    Sample sample = inputs.load(request.shownInput);
    for (std::size_t position = 0; position < graph.inputs.size() && !request.deviceRun; ++position) {
        const Tensor traced = request.device->find(graph.inputs[position]);
        const bool isMadeUp = inputs.files.empty() ? std::ranges::count(inputs.noiseInputs, position) > 0
                                                   : inputs.files[request.shownInput][position].empty();
        if (!traced || !isMadeUp)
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

EditBasis basisOf(const Measurements& measurements)
{
    const ComparisonPlan& plan = measurements.plan;
    EditBasis basis{.floatWeights = plan.pairing.weights};

    for (std::size_t row = 0; row < plan.rows.size(); ++row)
        basis.ranges[plan.rows[row].output.measured] = measurements.tally.rows[row].extremes;
    for (std::size_t position = 0; position < measurements.tally.inputExtremes.size(); ++position)
        basis.ranges[plan.graph().inputs[position]] = measurements.tally.inputExtremes[position];
    for (const Layer& layer : plan.layers.all) {
        const std::optional<Weights> stored = measurements.storedWeightsOf(layer.node);
        if (!stored)
            continue;
        basis.storedWeights[layer.node] = *stored;
        if (plan.referenceHasOriginalWeights) {
            if (const auto original =
                    realWeights(plan.reference, measurements.first().referenceRun.ownValues, layer.node))
                basis.floatWeights[layer.node] = *original;
        }
    }
    return basis;
}

/// The task is told by the reference's values, as a damaged model's may look like anything.
void settleTask(ComparisonPlan& plan, const ComparisonRequest& request, const InputSet& inputs,
                const Tensors& reference)
{
    TaskClues clues{plan.subject.shadow->main(), {}, reference, inputs.labels};
    for (const int output : plan.graph().outputs)
        clues.outputs.push_back(measuredOutput(plan, output));
    if (const std::optional<std::size_t> ids = TokenInputs(*request.model, 0).ids())
        clues.tokenIds = plan.graph().inputs[*ids];
    plan.task = recognizeTask(clues, request.task);
    // What the model makes of its own values is no answer of the reference's.
    if (plan.probes.empty() &&
        std::ranges::none_of(plan.task.tensors, [&](int tensor) { return plan.isPaired(tensor); }))
        plan.task.tensors.clear();
    if (!request.truth.empty() && !plan.task.tensors.empty())
        plan.truth = std::make_shared<const Truth>(readTruth(request.truth, plan.task, inputs));
}

/// Of most inputs a device gives only the outputs. The slots of a list of boxes cannot be compared.
std::vector<int> probesAmongOutputs(const ComparisonPlan& plan, const Tensors& reference)
{
    std::vector<int> probes;
    for (const int output : plan.graph().outputs) {
        if (const int measured = measuredOutput(plan, output);
            holdsReals(reference[measured]) && !plan.task.listsBoxes())
            probes.push_back(measured);
    }
    return probes;
}

bool hasRunawayReference(const Measurements& measurements)
{
    const ComparisonPlan& plan = measurements.plan;
    for (std::size_t row = 0; row < plan.rows.size() && plan.pairing.partners.empty(); ++row) {
        const int measured = plan.rows[row].output.measured;
        if (std::ranges::count(plan.probes, measured) > 0 &&
            measurements.tally.rows[row].extremes.reach() >
                thresholds::runawayFactor * plan.subject.storage[measured].range().reach())
            return true;
    }
    return false;
}

/// The first, the middle and the last, one for each subgraph and, if the answers get worse, those that lose most.
std::set<std::size_t> inputsToKeep(const Measurements& measurements)
{
    const std::size_t count = measurements.inputs.names.size();
    std::set kept{count / 2, count - 1};
    for (const auto& [graph, body] : measurements.tally.bodies) {
        if (body.input && kept.size() < thresholds::mostKeptInputs)
            kept.insert(*body.input);
    }
    const std::vector<InputOutcome> changed = measurements.answers.changed();
    for (std::size_t rank = 0;
         measurements.answers.isWorse() && rank < std::min(changed.size(), thresholds::worstKeptInputs); ++rank)
        kept.insert(changed[rank].input);
    kept.erase(measurements.keptInputs.front());
    return kept;
}

/// Takes one request to its measurements. It stays in place, because the comparer refers to the plan.
class Measurer {
public:
    /// With `onlyEdits`, it stops once the what-ifs are made.
    Measurer(const ComparisonRequest& request, const InputSet& inputs, const Progress& progress,
             bool onlyEdits = false);

    const Measurements& measurements() const { return m_measurements; }
    Comparison figures() const;

private:
    void measure(const Sample& first, bool isFinal);
    void takeTally(Tally tally);
    void keepInputs();
    std::optional<Observation> observe(std::size_t input);

    const ComparisonRequest& m_request;
    const InputSet& m_inputs;
    const Progress& m_progress;
    Measurements m_measurements;
    /// A trace is of one input, unless the device was run on them all.
    bool m_isOfOneInput;
    /// Those of `makePlan`, until the first comparer takes them.
    std::unique_ptr<Runners> m_usedRunners;
    std::optional<Comparer> m_comparer;
};

Measurer::Measurer(const ComparisonRequest& request, const InputSet& inputs, const Progress& progress, bool onlyEdits)
    : m_request(request), m_inputs(inputs), m_progress(progress),
      m_isOfOneInput(request.device != nullptr && !request.deviceRun)
{
    const auto [index, sample] =
        request.device ? std::pair(request.shownInput, deviceSample(request, inputs)) : firstUsable(inputs, progress);
    m_measurements.inputs = inputs;
    m_measurements.keptInputs = {index};
    m_measurements.samples = {sample};
    m_measurements.plan = makePlan(request, inputs, sample, m_usedRunners, progress);
    if (!request.whatIfs.empty()) {
        measure(sample, false);
        m_measurements.answersBefore = m_measurements.answers;
        for (const WhatIf& whatIf : request.whatIfs)
            applyWhatIf(m_measurements.plan.subject, m_measurements.plan.layers, m_measurements.basis, whatIf);
    }
    if (!onlyEdits)
        measure(sample, true);
}

std::optional<Observation> Measurer::observe(std::size_t input)
{
    if (m_measurements.tally.skipped.contains(input))
        return {};
    return m_comparer->observe(m_inputs.load(input));
}

void Measurer::takeTally(Tally tally)
{
    m_measurements.tally = std::move(tally);
    m_measurements.answers = m_measurements.tally.output.figures(m_measurements.plan);
    TaskFigures& answers = m_measurements.answers;
    // No model is made for noise, though a device may have been given something else.
    const bool isOnNoise = m_inputs.isNoise && !m_isOfOneInput;
    m_measurements.isReferenceRunaway = hasRunawayReference(m_measurements);
    if (isOnNoise || m_measurements.isReferenceRunaway || !m_measurements.plan.hasFigures)
        answers.verdict = AnswerVerdict::Unknown;
    // Neither agreeing with itself nor with a runaway reference is a figure.
    if (!m_measurements.plan.hasFigures || m_measurements.isReferenceRunaway)
        answers.agreement = answers.expectedLoss = answers.uncertainty = answers.neighboursKept = answers.divergence =
            std::nullopt;
}

void Measurer::measure(const Sample& first, bool isFinal)
{
    ComparisonPlan& plan = m_measurements.plan;
    const std::size_t firstInput = m_measurements.keptInputs.front();
    m_progress.report("Comparing", 0);
    m_comparer.emplace(plan,
                       m_usedRunners ? std::move(m_usedRunners) : std::make_unique<Runners>(plan, m_progress.stop));
    m_measurements.observations = {m_comparer->observe(first)};
    plan.probes = findProbes(plan, m_measurements.first().reference);
    if (!m_measurements.answersBefore)
        settleTask(plan, m_request, m_inputs, m_measurements.first().reference);
    if (plan.deviceRun && m_inputs.names.size() > 1)
        plan.probes = probesAmongOutputs(plan, m_measurements.first().reference);
    const Tally ofFirst = tallyOf(plan, *m_comparer, m_measurements.first(), firstInput);
    takeTally(ofFirst);
    if (m_isOfOneInput)
        return;
    if (m_inputs.names.size() > 1) {
        // A model that is only checked for NaN is checked on all inputs.
        Streaming streaming{firstInput, plan.hasFigures ? m_request.layerInputs : m_inputs.names.size()};
        if (plan.deviceRun)
            streaming.layerInputs = 0;
        if (isFinal && m_request.early) {
            m_request.early(figures());
            streaming.meanwhile = [&](const Tally& more) {
                takeTally(Tally(ofFirst) += more);
                m_request.early(figures());
            };
        }
        takeTally(Tally(ofFirst) += tallyInputs(plan, m_inputs, streaming, m_progress));
    }
    if (!m_measurements.answersBefore && !plan.deviceRun)
        m_measurements.basis = basisOf(m_measurements);
    if (!isFinal)
        return;
    for (const auto& [node, original] : m_measurements.basis.floatWeights) {
        throwIfCancelled(m_progress.stop);
        const std::optional<Weights> used = m_measurements.realWeightsOf(node);
        if (const auto error = used ? errorBetween(original.values, used->values).figures() : std::nullopt)
            m_measurements.weightErrors[node] = *error;
    }
    keepInputs();
}

void Measurer::keepInputs()
{
    // Of the other inputs, a device has given only the outputs.
    for (const std::size_t input : m_request.deviceRun ? std::set<std::size_t>() : inputsToKeep(m_measurements)) {
        if (std::optional<Observation> observation = observe(input)) {
            m_measurements.observations.push_back(std::move(*observation));
            m_measurements.keptInputs.push_back(input);
        }
    }
    for (const std::size_t input : evenlySpread(m_inputs.names.size(), thresholds::mostCheckedInputs)) {
        if (input != m_measurements.keptInputs.front() && !m_measurements.tally.skipped.contains(input))
            m_measurements.samples.push_back(m_inputs.load(input));
    }
    if (m_measurements.tally.nonFiniteInput)
        m_measurements.nonFinite = observe(*m_measurements.tally.nonFiniteInput);
}

Comparison Measurer::figures() const
{
    Comparison comparison = summarize(m_measurements);
    comparison.against = m_request.against;

    comparison.notes.insert(comparison.notes.begin(), m_request.notes.begin(), m_request.notes.end());
    for (const WhatIf& whatIf : m_request.whatIfs)
        comparison.whatIfs.push_back(whatIf.text());
    if (m_isOfOneInput) {
        std::string& name = comparison.inputNames[comparison.shownInput];
        if (m_inputs.names.size() > 1)
            comparison.notes.push_back(fmt::format("A trace is of one input; it was compared on {}.", name));
        name = m_measurements.first().sample.name;
    }
    for (const UnreadableFile& file : m_request.calibrationInputs.value_or(InputSet()).unreadable) {
        comparison.skippedInputs.push_back(file.message);
        comparison.notes.push_back("Skipped in calibrating: " + file.message);
    }
    comparison.isComplete = false;
    return comparison;
}

/// Adds the continuations of those inputs that have none yet, where both sides are language models that can be run.
void continuePrompts(Comparison& comparison, const InputSet& inputs, std::vector<std::size_t> indices,
                     const Progress& progress)
{
    std::vector<Continuation>& known = comparison.task.continuations;
    std::erase_if(indices, [&](std::size_t input) {
        return !comparison.task.outcomeOf(input) || std::ranges::count(known, input, &Continuation::input) > 0;
    });
    if (comparison.task.task.kind != TaskKind::Tokens || !comparison.hasFigures || inputs.isNoise ||
        traitsOf(comparison.kind).isRecorded || indices.empty())
        return;
    std::ranges::move(continuationsOf(*comparison.plan, inputs, indices, progress), std::back_inserter(known));
}

} // namespace

Comparison compare(const ComparisonRequest& request, const InputSet& inputs, const Progress& progress)
{
    Measurer measurer(request, inputs, progress);
    Comparison comparison = measurer.figures();
    if (request.shownInput != comparison.shownInput &&
        !measurer.measurements().tally.skipped.contains(request.shownInput))
        comparison = withInputShown(std::move(comparison), inputs, request.shownInput, progress.stop);
    if (request.early)
        request.early(comparison);
    continuePrompts(comparison, inputs, evenlySpread(inputs.names.size(), thresholds::mostContinuedPrompts), progress);

    const std::size_t limit = comparison.task.isWorse() ? thresholds::mostSuspectsOfALoss : thresholds::mostSuspects;
    const std::vector<Suspect> suspects = findSuspects(measurer.measurements(), limit, progress);
    for (const Suspect& suspect : suspects)
        comparison.layers[suspect.row].soloDb = suspect.soloDb;
    comparison.findings = diagnose(measurer.measurements(), suspects, progress);
    comparison.isComplete = true;
    return comparison;
}

Measurements measure(const ComparisonRequest& request, const InputSet& inputs, const Progress& progress)
{
    return Measurer(request, inputs, progress).measurements();
}

Edits editsFor(const ComparisonRequest& request, const InputSet& inputs, const Progress& progress)
{
    return Measurer(request, inputs, progress, true).measurements().plan.subject;
}

Comparison withInputShown(Comparison comparison, const InputSet& inputs, std::size_t input, const std::stop_token& stop)
{
    showObservation(comparison, Comparer(*comparison.plan, stop).observe(inputs.load(input)), inputs, input);
    continuePrompts(comparison, inputs, {input}, {stop});
    return comparison;
}

std::vector<Change> possibleChanges(const Comparison& comparison, NodeId node)
{
    const auto layer = std::ranges::find(comparison.layers, node, &LayerError::nodeId);
    if (traitsOf(comparison.kind).isRecorded || layer == comparison.layers.end() || !layer->own)
        return {};
    const ComparisonPlan& plan = *comparison.plan;
    const Storage& storage = plan.subject.storage[plan.rows[layer - comparison.layers.begin()].output.measured];
    std::vector<Change> changes;
    if (storage.hasSteps())
        changes = {Change::Recalibrate, Change::Int16};
    if (layer->weights && std::isfinite(layer->weights->sqnrDb)) {
        changes.push_back(Change::Requantize);
        if (!plan.subject.unpacked.contains(plan.inlining().nodeAt(node)))
            changes.push_back(Change::PerChannel);
    }
    if (!storage.isExact() || layer->own->mse > 0)
        changes.push_back(Change::Float);
    return changes;
}

MixedPrecision suggestMixedPrecision(const ComparisonRequest& request, const InputSet& inputs,
                                     const MixedPrecisionGoal& goal, const Progress& progress)
{
    require(!request.device,
            "mixed precision is suggested from a reference or a simulation, not from a device's trace");
    return chooseLayersToRaise(measure(request, inputs, progress), goal, progress);
}

} // namespace layerscope
