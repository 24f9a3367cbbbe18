#include "engine/diagnose/trial_set.h"

#include "engine/kernels/workers.h"
#include "engine/precision/roles.h"

#include <algorithm>

namespace layerscope {
namespace {

TaskFigures figuresOfAll(const ComparisonPlan& plan, const std::vector<OutputTally>& tallies)
{
    OutputTally sum;
    for (const OutputTally& tally : tallies)
        sum += tally;
    return sum.figures(plan);
}

} // namespace

TrialSet::TrialSet(const ComparisonPlan& plan, const InputSet& inputs, std::span<const std::size_t> indices,
                   const Progress& progress)
    : m_plan(plan), m_progress(progress), m_cases(indices.size())
{
    std::vector<OutputTally> tallies(indices.size());
    shareRuns(plan, indices.size(), [&](int threads, std::size_t first, std::size_t step) {
        const ComparisonPlan own = withThreads(plan, threads);
        Comparer comparer(own, progress.stop);
        for (std::size_t index = first; index < indices.size(); index += step) {
            const auto work = [&] {
                return keep(m_cases[index], indices[index], comparer.observe(inputs.load(indices[index])));
            };
            tallies[index] = attempt(work).value_or(OutputTally());
            throwIfCancelled(progress.stop);
        }
    });
    std::erase_if(m_cases, [](const Case& one) { return one.reference.empty(); });
    m_before = figuresOfAll(plan, tallies);
}

TrialSet::TrialSet(const ComparisonPlan& plan, const std::map<std::size_t, const Observation*>& observations,
                   const Progress& progress)
    : m_plan(plan), m_progress(progress)
{
    std::vector<OutputTally> tallies;
    for (const auto& [input, observation] : observations)
        tallies.push_back(keep(m_cases.emplace_back(), input, *observation));
    m_before = figuresOfAll(plan, tallies);
}

OutputTally TrialSet::keep(Case& kept, std::size_t input, const Observation& observation) const
{
    Case made{input, observation.sample, readAnswer(m_plan.task, observation.reference),
              Tensors(observation.reference.size())};
    const Graph& graph = m_plan.subject.shadow->main();
    if (m_plan.attentionMask != noIndex)
        made.reference[m_plan.attentionMask] = observation.reference[m_plan.attentionMask];
    for (const int probe : m_plan.probes) {
        made.reference[probe] = observation.reference[probe];
        const Node& node = graph.nodes[m_plan.layers.of(graph.tensors[probe].producer).node];
        for (const int slice : roleOf(node) == Role::Concatenates ? node.inputs : std::vector<int>()) {
            if (slice != noIndex)
                made.reference[slice] = observation.reference[slice];
        }
    }
    OutputTally tally;
    tally.add(m_plan, input, made.answer, made.reference, observation.values);
    kept = std::move(made);
    return tally;
}

TaskFigures TrialSet::with(const Edits& subject) const
{
    std::vector<OutputTally> tallies(m_cases.size());
    shareRuns(m_plan, m_cases.size(), [&](int threads, std::size_t first, std::size_t step) {
        Edits own = subject;
        own.execution.threads = threads;
        PassRunner runner(std::move(own), m_progress.stop);
        for (std::size_t index = first; index < m_cases.size(); index += step) {
            const Case& one = m_cases[index];
            const Pass pass = runner.run(one.sample);
            tallies[index].add(m_plan, one.input, one.answer, one.reference, pass.values);
            if (pass.failure && one.answer.isKnown && tallies[index].answers.outcomes.empty())
                throw Error(*pass.failure);
        }
    });
    return figuresOfAll(m_plan, tallies);
}

void shareRuns(const ComparisonPlan& plan, std::size_t count,
               const std::function<void(int, std::size_t, std::size_t)>& work)
{
    // Each holds a whole run's tensors.
    constexpr std::size_t mostAtOnce = 4;
    const int threads = plan.subject.execution.threads;
    const std::size_t workers = std::min({count, mostAtOnce, static_cast<std::size_t>(threads)});
    forEachWorker(workers, [&](std::size_t worker) { work(threads / static_cast<int>(workers), worker, workers); });
}

} // namespace layerscope
