#pragma once

#include "engine/reproducer/reproducer.h"

namespace layerscope {

/// For each expected output, how far a correct runtime may be from it, in stored values. Runtimes round in different
/// ways, and a step of difference in one layer grows in the next, so this runs the nodes in each way and measures it.
std::vector<double> roundingTolerances(const Reproducer& made, const std::stop_token& stop = {});

} // namespace layerscope
