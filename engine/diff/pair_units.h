#pragma once

#include "engine/diff/unit_pairs.h"

namespace layerscope::diff {

/// Pairs by name, and the rest by their neighbours and weights. Exporters number their names, so names are given up
/// where a pairing without them leaves less to explain.
UnitPairs pairUnits(const Outline& before, const Outline& after, const Progress& progress);

} // namespace layerscope::diff
