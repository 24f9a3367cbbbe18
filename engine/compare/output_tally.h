#pragma once

#include "engine/answers/answer_tally.h"
#include "engine/compare/probes.h"

namespace layerscope {

/// What a model's results come to over any number of inputs: their noise, and their answers.
struct OutputTally {
    OutputNoise noise;
    AnswerTally answers;

    /// `reference` and `values` are by tensor. Of the reference it needs only the probes and what they concatenate.
    /// Throws for a label that cannot be used.
    void add(const ComparisonPlan& plan, std::size_t input, const Answer& expected, const Tensors& reference,
             const Tensors& values);
    OutputTally& operator+=(const OutputTally& other);

    TaskFigures figures(const ComparisonPlan& plan) const { return figuresOf(plan.task, answers, noise.sqnrDb()); }
};

} // namespace layerscope
