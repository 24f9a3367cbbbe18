#include "engine/diagnose/measurements.h"

#include "engine/diagnose/thresholds.h"
#include "engine/precision/roles.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>
#include <set>

namespace layerscope {
namespace {

double ownDbOf(const RowTally& tally)
{
    const std::optional<std::size_t> slice = crushedSlice(tally);
    return boundedDb((slice ? tally.ownSlices[*slice] : sumOf(tally.own)).sqnrDb());
}

/// One huge channel can make a whole tensor's figure look good while all the others are lost.
double medianChannelDb(const RowTally& tally)
{
    std::vector<double> figures;
    for (const ErrorSums& channel : tally.own) {
        if (channel.signal > 0)
            figures.push_back(boundedDb(channel.sqnrDb()));
    }
    std::ranges::sort(figures);
    return figures.empty() ? flawlessDb : figures[figures.size() / 2];
}

/// A layer that only passes values on, in the storage that they came in, repeats its source's error.
bool repeatsItsSource(const Measurements& measurements, std::size_t index)
{
    const ComparisonPlan& plan = measurements.plan;
    const Row& row = plan.rows[index];
    const Node& node = plan.operatorOf(row);
    const Role role = roleOf(node);
    const Storage& storage = plan.subject.storage[row.output.measured];
    const auto sharesStorage = [&](int input) {
        return input != noIndex && plan.subject.storage[codesBehind(plan.graph(), input)] == storage;
    };
    if (role == Role::Concatenates)
        return !crushedSlice(measurements.tally.rows[index]) && std::ranges::all_of(node.inputs, sharesStorage);
    return (role == Role::Moves || role == Role::Converts) && (storage.isExact() || sharesStorage(node.input(0)));
}

/// Whether the tensor's values reach an output of the model unchanged.
bool isHandedOut(const ComparisonPlan& plan, int tensor)
{
    const Graph& graph = plan.subject.shadow->main();
    std::set<int> carriers{tensor};
    for (const int index : graph.order) {
        const Node& node = graph.nodes[index];
        const Role role = roleOf(node);
        const bool passesOn = role == Role::Moves || role == Role::Converts || role == Role::Concatenates;
        if (passesOn &&
            std::ranges::any_of(node.inputs, [&](int input) { return input != noIndex && carriers.contains(input); }))
            carriers.insert(node.outputs.begin(), node.outputs.end());
    }
    return std::ranges::any_of(graph.outputs, [&](int output) { return carriers.contains(output); });
}

/// The probes do not see a slice that is joined again later, nor a last softmax or sigmoid. That of the latter is
/// blamed only for a range that is not the function's own.
bool isItsOwnProbe(const Measurements& measurements, std::size_t index)
{
    const ComparisonPlan& plan = measurements.plan;
    const Row& row = plan.rows[index];
    const RowTally& tally = measurements.tally.rows[index];
    const Storage& storage = plan.subject.storage[row.output.measured];
    const bool hasWrongRange =
        storage.hasSteps() && (storage.range().highest > 2 || (tally.clipped > 0 && storage.range().highest < 0.9));
    const bool isMisfitSquash = roleOf(plan.operatorOf(row)) == Role::Squashes && hasWrongRange;
    return (isMisfitSquash || crushedSlice(tally)) && isHandedOut(plan, row.output.measured);
}

void testAlone(const Measurements& measurements, const std::vector<Answer>& expected, Comparer& comparer,
               Suspect& suspect)
{
    const ComparisonPlan& plan = measurements.plan;
    OutputTally tally;
    for (std::size_t kept = 0; kept < expected.size(); ++kept) {
        const Observation& observation = measurements.observations[kept];
        if (const Tensors values = comparer.probesWithOnly(observation, plan.rows[suspect.row]); !values.empty())
            tally.add(plan, measurements.keptInputs[kept], expected[kept], observation.reference, values);
    }
    suspect.soloDb = boundedDb(tally.noise.sqnrDb().value_or(flawlessDb));
    if (isItsOwnProbe(measurements, suspect.row))
        suspect.soloDb = std::min(suspect.soloDb, suspect.ownDb);
    suspect.harm = figuresOf(plan.task, tally.answers, suspect.soloDb).distance;
}

/// A node that runs subgraphs has the error of the layers inside, which take the blame where they have figures.
std::set<int> callersOfMeasuredLayers(const Measurements& measurements)
{
    const ComparisonPlan& plan = measurements.plan;
    std::set<int> callers;
    for (std::size_t row = 0; row < plan.rows.size(); ++row) {
        const std::vector<int>& own = plan.inlining().bodies[plan.graphOf(plan.rows[row])].callers;
        if (!measurements.tally.rows[row].own.empty() && !plan.subject.isFixed[plan.rows[row].output.measured])
            callers.insert(own.begin(), own.end());
    }
    return callers;
}

/// The last layers can lose answers by clipping a few values, which their own SQNR hardly shows.
bool isLast(const ComparisonPlan& plan, const Row& row)
{
    return std::ranges::count(plan.probes, row.output.measured) > 0 || isHandedOut(plan, row.output.measured);
}

/// Two thirds by their own error, and the rest by that of their median channel.
std::vector<Suspect> layersWorthTesting(const Measurements& measurements, std::size_t limit)
{
    std::vector<Suspect> ranked = erringLayers(measurements);
    const std::span rest = std::span(ranked).subspan(std::min(ranked.size(), limit * 2 / 3));
    std::map<std::size_t, double> figures;
    for (const Suspect& suspect : rest) {
        const ComparisonPlan& plan = measurements.plan;
        const bool isNearEnd = plan.rows.size() - suspect.row <= thresholds::mostLastLayers;
        figures[suspect.row] = measurements.answers.isWorse() && isNearEnd && isLast(plan, plan.rows[suspect.row])
                                   ? -flawlessDb
                                   : medianChannelDb(measurements.tally.rows[suspect.row]);
    }
    std::ranges::stable_sort(rest, {}, [&](const Suspect& suspect) { return figures[suspect.row]; });
    ranked.resize(std::min(ranked.size(), limit));
    return ranked;
}

std::optional<double> sqnrOfAll(const std::vector<OutputNoise>& noises)
{
    OutputNoise sum;
    for (const OutputNoise& noise : noises)
        sum += noise;
    return sum.sqnrDb();
}

} // namespace

const Observation& Measurements::firstWith(int tensor) const
{
    const auto found =
        std::ranges::find_if(observations, [&](const Observation& one) { return !!one.reference[tensor]; });
    return found == observations.end() ? first() : *found;
}

Edits Measurements::subjectWith(const WhatIf& whatIf) const
{
    Edits changed = plan.subject;
    applyWhatIf(changed, plan.layers, basis, whatIf);
    return changed;
}

TrialSet Measurements::keptTrialSet(const Progress& progress) const
{
    std::map<std::size_t, const Observation*> kept;
    for (std::size_t index = 0; index < observations.size(); ++index)
        kept[keptInputs[index]] = &observations[index];
    return {plan, kept, progress};
}

std::optional<double> Measurements::outputDb(const Edits& subject, const Progress& progress) const
{
    ComparisonPlan changed = plan;
    changed.subject = subject;
    std::vector<OutputNoise> noises(inputs.names.size());
    std::atomic<int> started = 0;
    shareRuns(plan, noises.size(), [&](int threads, std::size_t first, std::size_t step) {
        const ComparisonPlan own = withThreads(changed, threads);
        Comparer comparer(own, progress.stop);
        for (std::size_t index = first; index < noises.size(); index += step) {
            progress.report("Checking on every input", started++ / static_cast<double>(noises.size()));
            if (tally.skipped.contains(index))
                continue;
            const Observation observation = comparer.observe(inputs.load(index));
            noises[index].add(plan, observation.reference, observation.values);
        }
    });
    return sqnrOfAll(noises);
}

std::vector<Suspect> erringLayers(const Measurements& measurements)
{
    const std::vector<RowTally>& tallies = measurements.tally.rows;
    const ComparisonPlan& plan = measurements.plan;
    const std::set<int> callers = callersOfMeasuredLayers(measurements);
    std::vector<Suspect> erring;
    for (std::size_t row = 0; row < tallies.size(); ++row) {
        const bool isFixed = plan.subject.isFixed[plan.rows[row].output.measured];
        if (tallies[row].isSplitByCause && sumOf(tallies[row].own).noise != 0 && !isFixed &&
            !repeatsItsSource(measurements, row) && !callers.contains(plan.layerOf(plan.rows[row]).node))
            erring.push_back({row, ownDbOf(tallies[row])});
    }
    std::ranges::stable_sort(erring, {}, &Suspect::ownDb);
    return erring;
}

std::vector<Suspect> findSuspects(const Measurements& measurements, std::size_t limit, const Progress& progress)
{
    std::vector<Suspect> suspects = layersWorthTesting(measurements, limit);
    std::vector<Answer> expected;
    for (const Observation& observation : measurements.observations)
        expected.push_back(readAnswer(measurements.plan.task, observation.reference));
    std::atomic<int> started = 0;
    shareRuns(measurements.plan, suspects.size(), [&](int threads, std::size_t first, std::size_t step) {
        const ComparisonPlan plan = withThreads(measurements.plan, threads);
        Comparer comparer(plan, progress.stop);
        for (std::size_t index = first; index < suspects.size(); index += step) {
            progress.report("Testing suspects", started++ / static_cast<double>(suspects.size()));
            testAlone(measurements, expected, comparer, suspects[index]);
        }
    });
    std::ranges::stable_sort(suspects, {}, &Suspect::scoreDb);
    return suspects;
}

std::optional<std::size_t> crushedSlice(const RowTally& tally)
{
    const auto power = [](const ErrorSums& slice) { return slice.signal / static_cast<double>(slice.count); };
    std::optional<std::size_t> worst;
    double strongest = 0;
    for (std::size_t index = 0; index < tally.ownSlices.size(); ++index) {
        const ErrorSums& slice = tally.ownSlices[index];
        if (slice.signal == 0)
            continue;
        strongest = std::max(strongest, power(slice));
        if (!worst || slice.sqnrDb() < tally.ownSlices[*worst].sqnrDb())
            worst = index;
    }
    return worst && 10 * std::log10(strongest / power(tally.ownSlices[*worst])) >= thresholds::crushingDb
               ? worst
               : std::nullopt;
}

} // namespace layerscope
