#pragma once

#include "engine/diagnose/measurements.h"

namespace layerscope {

/// All findings, most important first. Checks and explanations give inlined indices, and this gives the file's.
Findings diagnose(const Measurements& measurements, std::span<const Suspect> suspects, const Progress& progress);

/// A suspect, with what its diagnoses need at hand.
struct SuspectLayer {
    const Measurements& measurements;
    const Suspect& suspect;
    const RowTally& tally;
    int node = noIndex;
    int measured = noIndex;
    const Storage& storage;

    /// "#5 (conv3)"
    std::string number() const { return measurements.plan.numberOf(node); }
    /// Whether its weights add more error than its output's range and rounding do.
    bool weightsAreToBlame() const;
    /// A finding about this layer, whose remedy is the change.
    Finding finding(std::string kind, BestView view, Change change) const;
};

/// "channel 5", "channels 5, 11 and 17", or the first few and how many more.
std::string channelsText(const std::vector<std::size_t>& channels);

/// The channels that are at least `factor` times as large as the median one that is not 0.
struct OutlyingChannels {
    std::vector<std::size_t> channels;
    /// Of the largest to the median.
    double ratio = 0;
};
OutlyingChannels outlyingChannels(const std::vector<double>& sizes, double factor);

// A check looks at the whole model.
Findings checkInputBuffer(const Measurements& measurements, const Progress& progress);
Findings checkInputRange(const Measurements& measurements, const Progress& progress);
Findings checkInputForm(const Measurements& measurements, const Progress& progress);
Findings checkTwin(const Measurements& measurements, const Progress& progress);
Findings checkNonFinite(const Measurements& measurements, const Progress& progress);
Findings checkDevice(const Measurements& measurements, const Progress& progress);
Findings checkRuntimeDefects(const Measurements& measurements, const Progress& progress);
Findings checkDumps(const Measurements& measurements, const Progress& progress);
Findings checkBiasOverflow(const Measurements& measurements, const Progress& progress);
Findings checkFlattenedChannels(const Measurements& measurements, const Progress& progress);
Findings checkLossToSaturation(const Measurements& measurements, const Progress& progress);
Findings checkPairSaturation(const Measurements& measurements, const Progress& progress);
Findings checkShiftedPairSaturation(const Measurements& measurements, const Progress& progress);

// An explanation says why a suspect is inaccurate, if that is its cause. It gives a warning for a plain mistake and a
// note for what honest calibration may leave; the damage decides what becomes of either.
std::optional<Finding> explainMissingOperator(const SuspectLayer& blamed);
std::optional<Finding> explainMask(const SuspectLayer& blamed);
std::optional<Finding> explainBiasOverflow(const SuspectLayer& blamed);
std::optional<Finding> explainTable(const SuspectLayer& blamed);
std::optional<Finding> explainFourBits(const SuspectLayer& blamed);
std::optional<Finding> explainRoundedData(const SuspectLayer& blamed);
std::optional<Finding> explainWeightScale(const SuspectLayer& blamed);
std::optional<Finding> explainFlattenedChannels(const SuspectLayer& blamed);
std::optional<Finding> explainWeights(const SuspectLayer& blamed);
std::optional<Finding> explainConcatRange(const SuspectLayer& blamed);
std::optional<Finding> explainClipping(const SuspectLayer& blamed);
std::optional<Finding> explainCoarseScale(const SuspectLayer& blamed);
std::optional<Finding> explainOutlyingChannels(const SuspectLayer& blamed);
std::optional<Finding> explainRounding(const SuspectLayer& blamed);

/// By the first explanation that answers.
Finding explainSuspect(const Measurements& measurements, const Suspect& suspect);

/// The same of the quantization of the model's inputs, with `Suspect::harm`. Nothing if they are floats.
std::optional<std::pair<Finding, double>> explainInputs(const Measurements& measurements, const Progress& progress);

/// For ranges that do not suit the inputs: says which of the two is the odd one, as far as that can be told. `misfit`
/// is the position of an input that misses even its own range, with that range.
std::string oddOneText(const Measurements& measurements, std::optional<std::pair<std::size_t, Interval>> misfit,
                       const Progress& progress);

} // namespace layerscope
