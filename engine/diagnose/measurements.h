#pragma once

#include "engine/compare/tally.h"
#include "engine/precision/what_if.h"

namespace layerscope {

/// A plan with its measurements: all that a diagnosis may look at.
struct Measurements {
    ComparisonPlan plan;
    Tally tally;
    EditBasis basis;
    /// A few inputs with all their tensors, for the tests that are too costly to make on every one. Never empty.
    std::vector<Observation> observations;
    /// The first input with a NaN or an infinity.
    std::optional<Observation> nonFinite;
    std::optional<double> outputDbBefore;
    std::size_t firstInput = 0;
    bool isNoise = false;

    const Observation& first() const { return observations.front(); }
    /// The first in which the tensor was computed: a branch may be taken by only some inputs.
    const Observation& firstWith(int tensor) const;
    /// The weights that this side computes with, what-ifs included: as they are stored, and as real values.
    std::optional<Weights> storedWeightsOf(int node) const { return storedWeights(plan.subject, first().values, node); }
    std::optional<Weights> realWeightsOf(int node) const { return realWeights(plan.subject, first().values, node); }
    /// The subject with one more change made.
    Edits subjectWith(const WhatIf& whatIf) const;
    /// `Comparison::outputDb` of the kept inputs: as they were measured, and for a changed subject.
    std::optional<double> keptOutputDb() const;
    std::optional<double> keptOutputDb(const Edits& subject, const std::stop_token& stop) const;
    /// The same of every input that can be used.
    std::optional<double> outputDb(const Edits& subject, const InputSet& inputs, const Progress& progress) const;
};

/// A layer that may be to blame.
struct Suspect {
    std::size_t row = 0;
    /// Of a concatenation, that of its worst slice.
    double ownDb = 0;
    /// The output's SQNR with only this layer quantized.
    double soloDb = 0;

    double scoreDb() const { return (ownDb + soloDb) / 2; }
};

/// Measures the solo error of at most `limit` layers, those with the worst own errors. The guiltiest comes first.
std::vector<Suspect> findSuspects(const Measurements& measurements, std::size_t limit, const Progress& progress);

/// The slice of a concatenation that the shared scale serves worst, if another one is what the scale was made for.
std::optional<std::size_t> crushedSlice(const RowTally& tally);

} // namespace layerscope
