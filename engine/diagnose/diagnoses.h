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

    /// "#5"
    std::string number() const { return measurements.plan.numberOf(node); }
    /// Whether its weights add more error than its output's range and rounding do.
    bool weightsAreToBlame() const;
    /// A finding about this layer, whose remedy is the change.
    Finding finding(std::string kind, BestView view, Change change) const;
};

/// "channel 5", "channels 5, 11 and 17", or the first few and how many more.
std::string channelsText(const std::vector<std::size_t>& channels);

// A check looks at the whole model.
Findings checkInputRange(const Measurements& measurements, const Progress& progress);
Findings checkInputForm(const Measurements& measurements, const Progress& progress);
Findings checkNonFinite(const Measurements& measurements, const Progress& progress);
Findings checkDevice(const Measurements& measurements, const Progress& progress);
Findings checkDumps(const Measurements& measurements, const Progress& progress);
Findings checkBiasOverflow(const Measurements& measurements, const Progress& progress);
Findings checkFlattenedChannels(const Measurements& measurements, const Progress& progress);
Findings checkPairSaturation(const Measurements& measurements, const Progress& progress);

// An explanation says why a suspect is inaccurate, if that is its cause. It gives a warning for a plain mistake and a
// note for what honest calibration may leave; whether either is an error is decided by the damage.
std::optional<Finding> explainBiasOverflow(const SuspectLayer& blamed);
std::optional<Finding> explainWeightScale(const SuspectLayer& blamed);
std::optional<Finding> explainFlattenedChannels(const SuspectLayer& blamed);
std::optional<Finding> explainWeights(const SuspectLayer& blamed);
std::optional<Finding> explainConcatRange(const SuspectLayer& blamed);
std::optional<Finding> explainClipping(const SuspectLayer& blamed);
std::optional<Finding> explainCoarseScale(const SuspectLayer& blamed);
std::optional<Finding> explainRounding(const SuspectLayer& blamed);

} // namespace layerscope
