#pragma once

#include "engine/compare/finding.h"
#include "engine/diagnose/measurements.h"

namespace layerscope {

/// For answers that get worse: one to three errors, each a cause with the fewest layers whose remedy, when tried,
/// brings back most of what that cause loses. A finding about the input's range stands for all wrong ranges.
Findings blameForLoss(const Measurements& measurements, std::span<const Suspect> suspects,
                      const std::optional<Finding>& inputRange, const Progress& progress);

/// For answers that hold: a warning for each cause of damage, and notes on the weakest other layers.
Findings warnOfDamage(const Measurements& measurements, std::span<const Suspect> suspects, const Progress& progress);

} // namespace layerscope
