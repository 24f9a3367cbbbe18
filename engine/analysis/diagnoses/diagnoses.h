#pragma once

#include "engine/analysis/examination.h"

namespace layerscope {

/// All findings, most important first. Checks and explanations give inlined indices, and this gives the file's.
Findings diagnose(const Examination& examination, std::span<const Suspect> suspects, const Progress& progress);

/// A suspect, with what its diagnoses need at hand.
struct Accused {
    const Examination& examination;
    const Suspect& suspect;
    const RowTally& tally;
    int node = noIndex;
    int measured = noIndex;
    const Storage& storage;

    /// "#5"
    std::string number() const { return examination.study.numberOf(node); }
    /// Whether its weights add more error than its output's range and rounding do.
    bool weightsAreToBlame() const;
    /// A finding about this layer, whose remedy is the change.
    Finding finding(std::string kind, Evidence evidence, Change change) const;
};

/// "channel 5", "channels 5, 11 and 17", or the first few and how many more.
std::string channelsText(const std::vector<std::size_t>& channels);

// A check looks at the whole model.
Findings checkInputRange(const Examination& examination, const Progress& progress);
Findings checkInputForm(const Examination& examination, const Progress& progress);
Findings checkNonFinite(const Examination& examination, const Progress& progress);
Findings checkDevice(const Examination& examination, const Progress& progress);
Findings checkDumps(const Examination& examination, const Progress& progress);
Findings checkBiasOverflow(const Examination& examination, const Progress& progress);
Findings checkFlattenedChannels(const Examination& examination, const Progress& progress);
Findings checkPairSaturation(const Examination& examination, const Progress& progress);

// An explanation says why a suspect is inaccurate, if that is its cause. It gives a warning for a plain mistake and a
// note for what honest calibration may leave; whether either is an error is decided by the damage.
std::optional<Finding> explainBiasOverflow(const Accused& accused);
std::optional<Finding> explainWeightScale(const Accused& accused);
std::optional<Finding> explainFlattenedChannels(const Accused& accused);
std::optional<Finding> explainWeights(const Accused& accused);
std::optional<Finding> explainConcatRange(const Accused& accused);
std::optional<Finding> explainClipping(const Accused& accused);
std::optional<Finding> explainCoarseScale(const Accused& accused);
std::optional<Finding> explainRounding(const Accused& accused);

} // namespace layerscope
