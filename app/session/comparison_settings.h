#pragma once

#include "app/session/settings.h"
#include "engine/compare/comparison.h"
#include "engine/diagnose/mixed_precision.h"

#include <functional>

namespace layerscope {

OptionTable comparisonOptions();

/// What the settings compare the model with, in a few words.
std::string comparisonTitle(const Settings& settings);

/// The device's tensors that the option names; null without it.
std::shared_ptr<const Trace> readDump(const Model& model, const Settings& settings, std::string_view option,
                                      std::vector<std::string>& notes);

/// Reads the twin or the trace that the settings name, and compares. It keeps the tensors of the picked sample.
/// `early` is given the figures as soon as there are some, on the calling thread.
Comparison compareModel(const ModelPtr& model, const InputSet& inputs, const Settings& settings,
                        const Progress& progress = {}, std::function<void(const Comparison&)> early = {});

/// The same comparison, asked which layers to raise.
MixedPrecision suggestMixedPrecision(const ModelPtr& model, const InputSet& inputs, const Settings& settings,
                                     const MixedPrecisionGoal& goal, const Progress& progress = {});

} // namespace layerscope
