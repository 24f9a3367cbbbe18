#pragma once

#include "engine/diagnose/measurements.h"
#include "engine/diagnose/mistakes/discrepancy.h"

#include <string>

namespace layerscope {

/// What can be seen in differences that no mistake reproduces.
struct DifferencePattern {
    /// A sentence, or nothing.
    std::string evidence;
    std::string kind = DeviceCause().kind;
    std::string remedy = DeviceCause().remedy;
};

/// A factor for each channel, an error that fades, or the part of the tensor in which all differences lie.
DifferencePattern patternOf(const ComparisonPlan& plan, const Discrepancy& discrepancy);

} // namespace layerscope
