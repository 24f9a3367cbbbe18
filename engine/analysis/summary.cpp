#include "engine/analysis/summary.h"

#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace layerscope {
namespace {

constexpr std::size_t topCount = 5;
constexpr std::size_t mostSkippedNamed = 10;

std::vector<PartError> partErrors(const PartSums& total, const PartSums& own)
{
    std::vector<PartError> parts;
    for (std::size_t part = 0; part < total.size() && total.size() > 1; ++part)
        parts.push_back({total[part].sqnrDb(), part < own.size() ? own[part].sqnrDb() : std::nan("")});
    return parts;
}

std::optional<ErrorFigures> weightError(const Examination& examination, int node)
{
    const auto original = examination.baseline.floatWeights.find(node);
    if (original == examination.baseline.floatWeights.end())
        return {};
    const std::optional<Weights> used = examination.realWeightsOf(node);
    return used ? errorBetween(original->second.values, used->values).figures() : std::nullopt;
}

bool isUnpaired(const Examination& examination, const Row& row)
{
    const Study& study = examination.study;
    const int measured = row.output.measured;
    const Tensor& value = examination.first().values[measured];
    return !study.subject.isFixed[measured] && !study.subject.isUnitless[measured] &&
           (study.device ? !value && study.graphOf(row) == 0 : holdsReals(value) && !study.isPaired(measured));
}

LayerError layerError(const Examination& examination, const Row& row, const RowTally& tally)
{
    const Study& study = examination.study;
    const ErrorSums own = sumOf(tally.own);
    const Inlining& inlining = study.inlining();
    LayerError layer{.graph = study.graphOf(row),
                     .node = inlining.nodeIds[study.layerOf(row).node].node,
                     .tensor = inlining.tensorIds[row.output.tensor].tensor,
                     .measured = inlining.tensorIds[row.output.measured].tensor,
                     .total = sumOf(tally.total).figures(),
                     .own = own.figures(),
                     .levelsUsed = static_cast<int>(std::ranges::count(tally.isLevelUsed, true)),
                     .levels = static_cast<int>(tally.isLevelUsed.size()),
                     .weights = weightError(examination, study.layerOf(row).node),
                     .channels = partErrors(tally.total, tally.own),
                     .channelAxis = tally.channelAxis,
                     .slices = partErrors(tally.totalSlices, tally.ownSlices),
                     .worstInput = tally.worstInput,
                     .worstInputDb = tally.worstDb.value_or(0),
                     .isUnpaired = isUnpaired(examination, row)};
    if (tally.step && layer.own) {
        layer.ownSteps = layer.own->maxAbs / *tally.step;
        if (study.kind != ComparisonKind::Device)
            layer.clippedShare = static_cast<double>(tally.clipped) / static_cast<double>(own.count);
    }
    if (const auto partner = study.pairing.partners.find(row.output.measured); partner != study.pairing.partners.end())
        layer.partner = tensorLabel(study.reference.graph(), partner->second.tensor);
    return layer;
}

std::vector<ClassScore> topClasses(const Tensor& stored, const std::vector<std::string>& labels)
{
    if (!holdsClassScores(stored))
        return {};
    const Tensor real = realValues(stored);
    const std::span<const float> scores = real.values<float>();
    std::vector<std::int64_t> classes(scores.size());
    std::iota(classes.begin(), classes.end(), 0);
    std::erase_if(classes, [&](std::int64_t index) { return std::isnan(scores[index]); });
    std::ranges::stable_sort(classes, std::greater(), [&](std::int64_t index) { return scores[index]; });
    std::vector<ClassScore> top;
    for (const std::int64_t index : std::span(classes).first(std::min(topCount, classes.size())))
        top.push_back({index, labels.size() == scores.size() ? labels[index] : "", scores[index]});
    return top;
}

std::vector<OutputError> outputErrors(const Examination& examination)
{
    const Tally& tally = examination.tally;
    std::vector<OutputError> outputs;
    for (const int tensor : examination.study.graph().outputs) {
        const std::size_t position = outputs.size();
        OutputError& output = outputs.emplace_back(OutputError{tensor, tally.outputs[position].figures()});
        if (output.total && holdsClassScores(examination.first().values[measuredOutput(examination.study, tensor)]))
            output.top1Agreement =
                static_cast<double>(tally.agreements[position]) / static_cast<double>(tally.inputsUsed);
    }
    return outputs;
}

std::shared_ptr<const Trace> traceOf(const Study& study, const Tensors& values, bool pairedOnly)
{
    Trace trace;
    const auto keep = [&](int tensor) {
        const TensorId id = study.inlining().tensorIds[tensor];
        if (values[tensor])
            trace.tensors[{id.graph, id.tensor}] = values[tensor];
    };
    std::ranges::for_each(study.graph().inputs, keep);
    for (const Row& row : study.rows) {
        if (!pairedOnly || study.isPaired(row.output.measured))
            keep(row.output.measured);
    }
    return std::make_shared<const Trace>(std::move(trace));
}

void noteSubgraphs(std::vector<std::string>& notes, const Examination& examination)
{
    const std::vector<Body>& bodies = examination.study.inlining().bodies;
    std::vector<int> idle;
    for (int graph = 1; graph < std::ssize(bodies); ++graph) {
        const auto ran = examination.tally.bodies.find(graph);
        if (ran == examination.tally.bodies.end() && !bodies[graph].layers.empty())
            idle.push_back(graph);
        if (ran != examination.tally.bodies.end() && ran->second.measuredRuns < ran->second.runs) {
            notes.push_back(fmt::format("Subgraph {} is measured on {} of its {}: those that the reference made too, "
                                        "and of a long loop some at even distances.",
                                        graph, ran->second.measuredRuns, plural(ran->second.runs, "run")));
        }
    }
    if (!idle.empty())
        notes.push_back(
            fmt::format("No input ran subgraph {}, so the layers there have no figures.", fmt::join(idle, " or ")));
}

void noteCoverage(std::vector<std::string>& notes, const Examination& examination)
{
    const Study& study = examination.study;
    const std::int64_t unpaired =
        std::ranges::count_if(study.rows, [&](const Row& row) { return isUnpaired(examination, row); });
    if (unpaired > 0) {
        notes.push_back(fmt::format("{} of {} tensors have no counterpart in the {}, and so no figures.", unpaired,
                                    study.rows.size(), study.device ? "trace" : "reference"));
    }
    if (study.kind == ComparisonKind::FloatShadow) {
        notes.emplace_back(
            study.hasFigures
                ? "The reference has this model's own weights, so it cannot show what quantizing them "
                  "cost. A float twin can."
                : "This model computes in float, so there is nothing to compare it with; it was only "
                  "checked for NaN and infinity. Give a reference model, a simulation or a device's trace.");
    }
    if (study.hasFigures && !study.device)
        noteSubgraphs(notes, examination);
    const auto hasState = [](const TensorInfo& tensor) {
        return tensor.isVariable || tensor.type == ElementType::Resource;
    };
    if (std::ranges::any_of(study.graph().tensors, hasState))
        notes.emplace_back("This model keeps state. Each input is run from the initial state.");
}

std::vector<std::string> notesOn(const Examination& examination)
{
    std::vector<std::string> notes;
    noteCoverage(notes, examination);
    const auto& skipped = examination.tally.skipped;
    std::size_t named = 0;
    for (auto entry = skipped.begin(); entry != skipped.end() && named < mostSkippedNamed; ++entry, ++named)
        notes.push_back("Skipped " + entry->second);
    if (skipped.size() > named)
        notes.push_back(fmt::format("Skipped {} more.", skipped.size() - named));
    return notes;
}

} // namespace

Comparison summarize(const Examination& examination, const InputSet& inputs)
{
    const Study& study = examination.study;
    Comparison comparison{.kind = study.kind,
                          .outputs = outputErrors(examination),
                          .outputDb = examination.tally.output.sqnrDb(),
                          .outputDbBefore = examination.outputDbBefore,
                          .inputNames = inputs.names,
                          .inputsUsed = examination.tally.inputsUsed,
                          .shownInput = examination.firstInput,
                          .notes = notesOn(examination),
                          .failure = examination.tally.failure,
                          .hasFigures = study.hasFigures,
                          .study = std::make_shared<const Study>(study)};
    for (std::size_t row = 0; row < study.rows.size(); ++row)
        comparison.layers.push_back(layerError(examination, study.rows[row], examination.tally.rows[row]));
    for (const auto& [input, why] : examination.tally.skipped)
        comparison.skippedInputs.push_back(why);
    showObservation(comparison, examination.first(), inputs);
    return comparison;
}

void showObservation(Comparison& comparison, const Observation& shown, const InputSet& inputs)
{
    const Study& study = *comparison.study;
    comparison.reference = traceOf(study, shown.reference, true);
    comparison.values = traceOf(study, shown.values, false);
    for (OutputError& output : comparison.outputs) {
        const int measured = measuredOutput(study, output.tensor);
        output.top = topClasses(shown.values[measured], inputs.labels);
        output.referenceTop = topClasses(comparison.reference->find(measured), inputs.labels);
    }
}

} // namespace layerscope
