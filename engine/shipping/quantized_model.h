#pragma once

#include "engine/precision/simulation.h"

namespace layerscope {

/// A float model as a quantized file, read back. Its inputs and outputs stay as they are, and an operator that has no
/// integer kernel stays in float. Throws, saying why, for a scheme that the model's format cannot hold.
ModelPtr quantizedModel(const Model& floatModel, const Scheme& scheme, const InputSet& inputs,
                        const Progress& progress);

} // namespace layerscope
