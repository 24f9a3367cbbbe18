#pragma once

#include "engine/diagnose/mistakes/discrepancy.h"
#include "engine/diagnose/mistakes/rerunner.h"

#include <set>
#include <string>
#include <vector>

namespace layerscope {

/// Whether another runtime's rounding gives the device's values, which are then no fault.
bool isOnlyRounding(Rerunner& rerunner, const Discrepancy& discrepancy);

/// Runs the discrepancy's layers under each mistake, all at once and one by one, until the rerunner has done
/// `mostWork`. Tries only those with one of `titles`, if there are any. The best fit comes first.
std::vector<Reproduction> reproduce(Rerunner& rerunner, const Discrepancy& discrepancy,
                                    const std::set<std::string>& titles, double mostWork);

} // namespace layerscope
