#pragma once

#include "engine/compare/comparison.h"
#include "engine/input/input_set.h"

namespace layerscope {

/// What was assumed of the inputs that a comparison used. With a device's trace that is never noise: the trace has the
/// input, or else the layers that read it are left unchecked.
std::vector<std::string> assumptionsBehind(const Comparison& comparison, const InputSet& inputs);

} // namespace layerscope
