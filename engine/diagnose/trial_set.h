#pragma once

#include "engine/compare/tally.h"

namespace layerscope {

/// Some inputs with the reference's answers to them, on which changed models are tried. It keeps each input and the
/// reference's probes, and nothing else of a run. The plan must outlive it.
class TrialSet {
public:
    /// Runs both sides of the plan on these inputs. One that cannot be used is left out.
    TrialSet(const ComparisonPlan& plan, const InputSet& inputs, std::span<const std::size_t> indices,
             const Progress& progress);
    /// From runs that have been made, by input.
    TrialSet(const ComparisonPlan& plan, const std::map<std::size_t, const Observation*>& observations,
             const Progress& progress);

    std::size_t size() const { return m_cases.size(); }
    /// Of the plan's own subject.
    const TaskFigures& before() const { return m_before; }
    /// Of a model whose main graph has the tensor indices of the plan's. Throws if it cannot run.
    TaskFigures with(const Edits& subject) const;

private:
    struct Case {
        std::size_t input = 0;
        Sample sample;
        Answer answer;
        Tensors reference;
    };

    OutputTally keep(Case& kept, std::size_t input, const Observation& observation) const;

    const ComparisonPlan& m_plan;
    Progress m_progress;
    std::vector<Case> m_cases;
    TaskFigures m_before;
};

/// Shares `count` runs of the model among a few threads, as rounding and measuring do not spread within one run.
/// `work(threads, first, step)` takes every `step`th, and may compute with that many threads.
void shareRuns(const ComparisonPlan& plan, std::size_t count,
               const std::function<void(int, std::size_t, std::size_t)>& work);

} // namespace layerscope
