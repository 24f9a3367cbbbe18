#pragma once

#include "engine/diagnose/trial_set.h"
#include "engine/precision/what_if.h"

namespace layerscope {

/// A plan with its measurements: all that a diagnosis may look at.
struct Measurements {
    ComparisonPlan plan;
    Tally tally;
    EditBasis basis;
    /// By node. A language model has too many weights to go through them for each question.
    std::map<int, ErrorFigures> weightErrors;
    /// What became of the answers, and the same before the what-ifs.
    TaskFigures answers;
    std::optional<TaskFigures> answersBefore;
    /// The model's float form goes so far past its ranges that its answers mean nothing.
    bool isReferenceRunaway = false;
    InputSet inputs;
    /// A few inputs with all their tensors, for the tests that are too costly to make on every one. Never empty.
    std::vector<Observation> observations;
    /// The index of each.
    std::vector<std::size_t> keptInputs;
    /// A few more at even distances, to look at without running them.
    std::vector<Sample> samples;
    /// The first input with a NaN or an infinity.
    std::optional<Observation> nonFinite;

    const Observation& first() const { return observations.front(); }
    /// The first in which the tensor was computed: a branch may be taken by only some inputs.
    const Observation& firstWith(int tensor) const;
    /// The weights that this side computes with, what-ifs included: as they are stored, and as real values.
    std::optional<Weights> storedWeightsOf(int node) const { return storedWeights(plan.subject, first().values, node); }
    std::optional<Weights> realWeightsOf(int node) const { return realWeights(plan.subject, first().values, node); }
    /// Of those against the reference's own, where it has any.
    std::optional<ErrorFigures> weightErrorOf(int node) const
    {
        const auto found = weightErrors.find(node);
        return found == weightErrors.end() ? std::nullopt : std::optional(found->second);
    }
    /// The subject with one more change made.
    Edits subjectWith(const WhatIf& whatIf) const;
    TrialSet keptTrialSet(const Progress& progress) const;
    /// `Comparison::outputDb` of a changed subject, on every input that can be used.
    std::optional<double> outputDb(const Edits& subject, const Progress& progress) const;
};

/// A layer that may be to blame.
struct Suspect {
    std::size_t row = 0;
    /// Of a concatenation, that of its worst slice.
    double ownDb = 0;
    /// The output's SQNR with only this layer quantized.
    double soloDb = flawlessDb;
    /// Then, `TaskFigures::distance` of the answers.
    double harm = 0;

    double scoreDb() const { return (ownDb + soloDb) / 2; }
};

/// The layers that add an error of their own, with no solo figures. The worst comes first.
std::vector<Suspect> erringLayers(const Measurements& measurements);

/// Measures the solo error of at most `limit` layers, those with the worst own errors and, if the answers get worse,
/// the last ones. The guiltiest comes first.
std::vector<Suspect> findSuspects(const Measurements& measurements, std::size_t limit, const Progress& progress);

/// The slice of a concatenation that the shared scale serves worst, if another one is what the scale was made for.
std::optional<std::size_t> crushedSlice(const RowTally& tally);

} // namespace layerscope
