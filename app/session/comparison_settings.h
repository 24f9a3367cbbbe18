#pragma once

#include "app/session/settings.h"
#include "engine/compare/comparison.h"

namespace layerscope {

/// What the settings compare the model with, in a few words.
std::string comparisonTitle(const Settings& settings);

/// The device's tensors that the option names; null without it.
std::shared_ptr<const Trace> readDump(const Model& model, const Settings& settings, std::string_view option,
                                      std::vector<std::string>& notes);

/// The most inputs to measure the layers on.
std::size_t layerInputsOf(const Settings& settings);

/// `--fail-loss`, as a share.
std::optional<double> mostLossOf(const Settings& settings);

} // namespace layerscope
