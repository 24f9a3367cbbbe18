#pragma once

#include "engine/diagnose/measurements.h"

#include <functional>
#include <optional>

namespace layerscope {

/// A note on the rounding, and the saturation of pairs, that fit a device. It names only the choices that make a
/// difference to this model. Layers that the trace has both the inputs and the codes of (`isIsolated`) tell best;
/// otherwise it goes by whatever the trace has, be that only the outputs.
std::optional<Finding> fittingArithmetic(const Measurements& measurements,
                                         const std::function<bool(const Row&)>& isIsolated, const Progress& progress);

} // namespace layerscope
