#pragma once

#include "engine/diagnose/measurements.h"

namespace layerscope {

/// The figures of a comparison, without its findings. It shows the first input.
Comparison summarize(const Measurements& measurements);

/// Puts one input's tensors and answers into a comparison.
void showObservation(Comparison& comparison, const Observation& shown, const InputSet& inputs, std::size_t input);

/// The five best, without NaN. They have labels only if there is one for each score.
std::vector<ClassScore> topClasses(std::span<const double> scores, const std::vector<std::string>& labels);

} // namespace layerscope
