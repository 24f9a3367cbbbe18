#include "engine/diagnose/summary.h"

#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace layerscope {
namespace {

constexpr std::size_t topCount = 5;

std::vector<PartError> partErrors(const PartSums& total, const PartSums& own)
{
    std::vector<PartError> parts;
    for (std::size_t part = 0; part < total.size() && total.size() > 1; ++part)
        parts.push_back({total[part].sqnrDb(), part < own.size() ? own[part].sqnrDb() : std::nan("")});
    return parts;
}

bool isUnpaired(const Measurements& measurements, const Row& row)
{
    const ComparisonPlan& plan = measurements.plan;
    const int measured = row.output.measured;
    const Tensor& value = measurements.first().values[measured];
    return !plan.subject.isFixed[measured] && !plan.subject.isUnitless[measured] &&
           (value ? holdsReals(value) && !plan.isPaired(measured)
                  : plan.graphOf(row) == 0 && !measurements.first().failure);
}

/// Two lists of the same boxes need not have them in the same slots.
bool isInNoOrder(const ComparisonPlan& plan, int measured)
{
    return plan.task.listsBoxes() && std::ranges::count(plan.task.tensors, measured) > 0;
}

LayerError layerError(const Measurements& measurements, const Row& row, const RowTally& tally)
{
    const ComparisonPlan& plan = measurements.plan;
    const ErrorSums own = sumOf(tally.own);
    const Inlining& inlining = plan.inlining();
    LayerError layer{.graph = plan.graphOf(row),
                     .node = inlining.nodeIds[plan.layerOf(row).node].node,
                     .tensor = inlining.tensorIds[row.output.tensor].tensor,
                     .measured = inlining.tensorIds[row.output.measured].tensor,
                     .total = isInNoOrder(plan, row.output.measured) ? std::nullopt : sumOf(tally.total).figures(),
                     .own = own.figures(),
                     .levelsUsed = static_cast<int>(std::ranges::count(tally.isLevelUsed, true)),
                     .levels = static_cast<int>(tally.isLevelUsed.size()),
                     .weights = measurements.weightErrorOf(plan.layerOf(row).node),
                     .channels = partErrors(tally.total, tally.own),
                     .channelAxis = tally.channelAxis,
                     .slices = partErrors(tally.totalSlices, tally.ownSlices),
                     .worstInput = tally.worstInput,
                     .worstInputDb = tally.worstDb.value_or(0),
                     .isUnpaired = isUnpaired(measurements, row)};
    if (tally.step && layer.own) {
        layer.ownSteps = layer.own->maxAbs / *tally.step;
        if (tally.isSplitByCause)
            layer.clippedShare = static_cast<double>(tally.clipped) / static_cast<double>(own.count);
    }
    if (const auto partner = plan.pairing.partners.find(row.output.measured); partner != plan.pairing.partners.end())
        layer.partner = tensorLabel(plan.reference.graph(), partner->second.tensor);
    return layer;
}

/// None unless the tensor holds scores of classes.
std::vector<double> scoresIn(const ComparisonPlan& plan, int measured, const Tensor& stored)
{
    return scoresClasses(plan, measured, stored) ? toDoubles(realValues(stored)) : std::vector<double>();
}

std::vector<OutputError> outputErrors(const Measurements& measurements)
{
    const Tally& tally = measurements.tally;
    const ComparisonPlan& plan = measurements.plan;
    std::vector<OutputError> outputs;
    for (const int tensor : plan.graph().outputs) {
        const std::size_t position = outputs.size();
        const int measured = measuredOutput(plan, tensor);
        OutputError& output = outputs.emplace_back(
            OutputError{tensor, isInNoOrder(plan, measured) ? std::nullopt : tally.outputs[position].figures()});
        if (output.total && scoresClasses(plan, measured, measurements.first().values[measured]))
            output.top1Agreement =
                static_cast<double>(tally.agreements[position]) / static_cast<double>(tally.inputsUsed);
    }
    return outputs;
}

std::shared_ptr<const Trace> traceOf(const ComparisonPlan& plan, const Tensors& values, bool pairedOnly)
{
    Trace trace;
    const auto keep = [&](int tensor) {
        const TensorId id = plan.inlining().tensorIds[tensor];
        if (values[tensor])
            trace.tensors[{id.graph, id.tensor}] = values[tensor];
    };
    std::ranges::for_each(plan.graph().inputs, keep);
    for (const Row& row : plan.rows) {
        if (!pairedOnly || plan.isPaired(row.output.measured))
            keep(row.output.measured);
    }
    return std::make_shared<const Trace>(std::move(trace));
}

void noteSubgraphs(std::vector<std::string>& notes, const Measurements& measurements)
{
    const std::vector<Body>& bodies = measurements.plan.inlining().bodies;
    std::vector<int> idle;
    for (int graph = 1; graph < std::ssize(bodies); ++graph) {
        const auto ran = measurements.tally.bodies.find(graph);
        if (ran == measurements.tally.bodies.end() && !bodies[graph].layers.empty())
            idle.push_back(graph);
        if (ran != measurements.tally.bodies.end() && ran->second.measuredRuns < ran->second.runs) {
            notes.push_back(fmt::format("Subgraph {} is measured on {} of its {}: those that the reference made too, "
                                        "and of a long loop some at even distances.",
                                        graph, ran->second.measuredRuns, plural(ran->second.runs, "run")));
        }
    }
    if (!idle.empty())
        notes.push_back(
            fmt::format("No input ran subgraph {}, so the layers there have no figures.", fmt::join(idle, " or ")));
}

void noteCoverage(std::vector<std::string>& notes, const Measurements& measurements)
{
    const ComparisonPlan& plan = measurements.plan;
    const std::int64_t unpaired =
        std::ranges::count_if(plan.rows, [&](const Row& row) { return isUnpaired(measurements, row); });
    if (unpaired > 0) {
        notes.push_back(fmt::format("{} of {} tensors have no counterpart from the {}, and so no figures.", unpaired,
                                    plan.rows.size(), traitsOf(plan.kind).other));
    }
    notes.insert(notes.end(), plan.notes.begin(), plan.notes.end());
    if (plan.hasFigures)
        noteSubgraphs(notes, measurements);
    const auto hasState = [](const TensorInfo& tensor) {
        return tensor.isVariable || tensor.type == ElementType::Resource;
    };
    if (std::ranges::any_of(plan.graph().tensors, hasState))
        notes.emplace_back("This model keeps state. Each input is run from the initial state.");
}

std::vector<std::string> notesOn(const Measurements& measurements)
{
    std::vector<std::string> notes;
    noteCoverage(notes, measurements);
    if (const Tally& tally = measurements.tally; tally.layerInputs < tally.inputsUsed) {
        notes.push_back(fmt::format("The outputs and the answers are measured on all {} inputs, and the layers on {} "
                                    "of them; {} changes that.",
                                    tally.inputsUsed, tally.layerInputs,
                                    measurements.plan.deviceRun ? "--pick" : "--layer-inputs"));
    }
    if (measurements.isReferenceRunaway)
        notes.emplace_back("Without its clipping, this model's values run away, so its float form is no reference for "
                           "its answers. Give a float twin.");
    if (measurements.plan.truth)
        std::ranges::copy(measurements.plan.truth->notes, std::back_inserter(notes));
    for (const auto& [input, why] : measurements.tally.skipped)
        notes.push_back("Skipped " + why);
    return notes;
}

} // namespace

Comparison summarize(const Measurements& measurements)
{
    const InputSet& inputs = measurements.inputs;
    const ComparisonPlan& plan = measurements.plan;
    Comparison comparison{.kind = plan.kind,
                          .outputs = outputErrors(measurements),
                          .outputDb = measurements.answers.outputDb,
                          .outputDbBefore =
                              measurements.answersBefore ? measurements.answersBefore->outputDb : std::nullopt,
                          .task = measurements.answers,
                          .taskBefore = measurements.answersBefore,
                          .inputNames = inputs.names,
                          .inputsUsed = measurements.tally.inputsUsed,
                          .layerInputs = measurements.tally.layerInputs,
                          .pictures = inputs.pictures,
                          .notes = notesOn(measurements),
                          .failure = measurements.tally.failure,
                          .hasFigures = plan.hasFigures,
                          .plan = std::make_shared<const ComparisonPlan>(plan)};
    for (std::size_t row = 0; row < plan.rows.size(); ++row)
        comparison.layers.push_back(layerError(measurements, plan.rows[row], measurements.tally.rows[row]));
    for (const UnreadableFile& file : inputs.unreadable)
        comparison.skippedInputs.push_back(file.message);
    for (const auto& [input, why] : measurements.tally.skipped)
        comparison.skippedInputs.push_back(why);
    showObservation(comparison, measurements.first(), inputs, measurements.keptInputs.front());
    return comparison;
}

void showObservation(Comparison& comparison, const Observation& shown, const InputSet& inputs, std::size_t input)
{
    const ComparisonPlan& plan = *comparison.plan;
    comparison.shownInput = input;
    comparison.answer = readAnswer(plan.task, shown.values);
    comparison.referenceAnswer = readAnswer(plan.task, shown.reference);
    comparison.rightAnswer = plan.truth ? plan.truth->of(input) : std::nullopt;
    comparison.reference = traceOf(plan, shown.reference, true);
    comparison.values = traceOf(plan, shown.values, false);
    for (OutputError& output : comparison.outputs) {
        const int measured = measuredOutput(plan, output.tensor);
        output.top = topClasses(scoresIn(plan, measured, shown.values[measured]), inputs.labels);
        output.referenceTop = topClasses(scoresIn(plan, measured, comparison.reference->find(measured)), inputs.labels);
    }
}

std::vector<ClassScore> topClasses(std::span<const double> scores, const std::vector<std::string>& labels)
{
    std::vector<std::int64_t> classes(scores.size());
    std::iota(classes.begin(), classes.end(), 0);
    std::erase_if(classes, [&](std::int64_t index) { return std::isnan(scores[index]); });
    std::ranges::stable_sort(classes, std::greater(), [&](std::int64_t index) { return scores[index]; });
    std::vector<ClassScore> top;
    for (const std::int64_t index : std::span(classes).first(std::min(topCount, classes.size())))
        top.push_back({index, labels.size() == scores.size() ? labels[index] : "", scores[index]});
    return top;
}

} // namespace layerscope
