#include "engine/diagnose/measurements.h"

#include "engine/diagnose/thresholds.h"
#include "engine/kernels/workers.h"
#include "engine/precision/roles.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <functional>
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

double soloDbOf(const Measurements& measurements, Comparer& comparer, std::size_t index)
{
    const ComparisonPlan& plan = measurements.plan;
    const Row& row = plan.rows[index];
    OutputNoise noise;
    for (const Observation& observation : measurements.observations) {
        if (const Tensors probes = comparer.probesWithOnly(observation, row); !probes.empty())
            noise.add(plan, observation.reference, probes);
    }
    const double soloDb = boundedDb(noise.sqnrDb().value_or(flawlessDb));
    return isItsOwnProbe(measurements, index) ? std::min(soloDb, ownDbOf(measurements.tally.rows[index])) : soloDb;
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

/// Two thirds by their own error, and the rest by that of their median channel.
std::vector<std::size_t> rowsWorthTesting(const Measurements& measurements, std::size_t limit)
{
    const std::vector<RowTally>& tallies = measurements.tally.rows;
    const ComparisonPlan& plan = measurements.plan;
    const std::set<int> callers = callersOfMeasuredLayers(measurements);
    std::vector<std::pair<double, std::size_t>> ranked;
    for (std::size_t row = 0; row < tallies.size(); ++row) {
        const bool isFixed = plan.subject.isFixed[plan.rows[row].output.measured];
        if (tallies[row].isSplitByCause && sumOf(tallies[row].own).noise != 0 && !isFixed &&
            !repeatsItsSource(measurements, row) && !callers.contains(plan.layerOf(plan.rows[row]).node))
            ranked.emplace_back(ownDbOf(tallies[row]), row);
    }
    std::ranges::sort(ranked);
    const std::span rest = std::span(ranked).subspan(std::min(ranked.size(), limit * 2 / 3));
    for (auto& [db, row] : rest)
        db = medianChannelDb(tallies[row]);
    std::ranges::sort(rest);
    std::vector<std::size_t> rows;
    for (const auto& [db, row] : std::span(ranked).first(std::min(ranked.size(), limit)))
        rows.push_back(row);
    return rows;
}

std::optional<double> sqnrOfAll(const std::vector<OutputNoise>& noises)
{
    OutputNoise sum;
    for (const OutputNoise& noise : noises)
        sum += noise;
    return sum.sqnrDb();
}

/// Shares `count` runs of the model among a few threads, as rounding and measuring do not spread within one run.
/// `work(threads, first, step)` takes every `step`th, and may compute with that many threads.
void shareRuns(const ComparisonPlan& plan, std::size_t count,
               const std::function<void(int, std::size_t, std::size_t)>& work)
{
    // Each holds a whole run's tensors.
    constexpr std::size_t mostAtOnce = 4;
    const int threads = plan.subject.execution.threads;
    const std::size_t workers = std::min({count, mostAtOnce, static_cast<std::size_t>(threads)});
    forEachWorker(workers, [&](std::size_t worker) { work(threads / static_cast<int>(workers), worker, workers); });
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

std::optional<double> Measurements::keptOutputDb() const
{
    OutputNoise noise;
    for (const Observation& observation : observations)
        noise.add(plan, observation.reference, observation.values);
    return noise.sqnrDb();
}

std::optional<double> Measurements::keptOutputDb(const Edits& subject, const std::stop_token& stop) const
{
    std::vector<OutputNoise> noises(observations.size());
    shareRuns(plan, observations.size(), [&](int threads, std::size_t first, std::size_t step) {
        Edits own = subject;
        own.execution.threads = threads;
        PassRunner runner(std::move(own), stop);
        for (std::size_t index = first; index < observations.size(); index += step) {
            const Observation& observation = observations[index];
            noises[index].add(plan, observation.reference, runner.run(observation.sample).values);
        }
    });
    return sqnrOfAll(noises);
}

std::optional<double> Measurements::outputDb(const Edits& subject, const InputSet& inputs,
                                             const Progress& progress) const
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

std::vector<Suspect> findSuspects(const Measurements& measurements, std::size_t limit, const Progress& progress)
{
    const std::vector<std::size_t> rows = rowsWorthTesting(measurements, limit);
    std::vector<Suspect> suspects(rows.size());
    std::atomic<int> started = 0;
    shareRuns(measurements.plan, rows.size(), [&](int threads, std::size_t first, std::size_t step) {
        const ComparisonPlan plan = withThreads(measurements.plan, threads);
        Comparer comparer(plan, progress.stop);
        for (std::size_t index = first; index < rows.size(); index += step) {
            progress.report("Testing suspects", started++ / static_cast<double>(rows.size()));
            const std::size_t row = rows[index];
            suspects[index] = {row, ownDbOf(measurements.tally.rows[row]), soloDbOf(measurements, comparer, row)};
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
