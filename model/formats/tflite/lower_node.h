#pragma once

#include "model/writing/lowering.h"

namespace layerscope::tfl {

/// As `lowered`. An emulated node between codes runs in an integer kernel, if TFLite has one for it.
std::vector<WrittenNode> lowerNodes(layerscope::Model& model, const Writing& writing, const Cut& cut);

} // namespace layerscope::tfl
