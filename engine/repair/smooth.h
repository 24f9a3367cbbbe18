#pragma once

#include "engine/repair/recipe.h"

namespace layerscope {

/// Where a float tensor is rounded only to be multiplied by weights, and has channels that stand out, divides each
/// channel by a factor first and multiplies its weights by it, as SmoothQuant does. That adds a node for each such
/// tensor, after the model's own. `strength`, from 0 to 1, is how much of the unevenness goes to the weights.
/// Nothing if there is no such tensor.
std::optional<RepairedModel> smoothed(const RepairedModel& repaired, const Survey& survey, double strength,
                                      const std::stop_token& stop);

} // namespace layerscope
