#pragma once

#include "engine/diagnose/measurements.h"
#include "engine/diagnose/mistakes/discrepancy.h"

#include <optional>

/// Right values that were misread on their way out of the device.
namespace layerscope {

/// Another layout, another tensor's scale, or another output's place, if one of them gives the device's values.
std::optional<Reproduction> misreadingOf(const Measurements& measurements, const Discrepancy& discrepancy);

/// How a dump that is longer than its tensor was read. Nothing for one of the right size.
std::optional<DeviceCause> paddingOfDump(const Measurements& measurements, const LayerOutput& output);

} // namespace layerscope
