#pragma once

#include "engine/diff/unit_pairs.h"

namespace layerscope::diff {

/// Between a unit of the earlier graph and its partner. A tensor's type, shape and scale count at the unit that makes
/// it, and not again at those that read it.
std::vector<Difference> differencesOf(const UnitPairs& pairs, int earlier);

} // namespace layerscope::diff
