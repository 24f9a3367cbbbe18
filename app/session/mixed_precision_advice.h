#pragma once

#include "app/session/settings.h"
#include "engine/diagnose/mixed_precision.h"

namespace layerscope {

/// The layers to raise, with what keeping them in float would cost on the chosen targets, or else on each built-in one
/// that it costs anything.
MixedPrecision adviseMixedPrecision(const ModelPtr& model, const InputSet& inputs, const Settings& settings,
                                    const MixedPrecisionGoal& goal, const Progress& progress);

} // namespace layerscope
