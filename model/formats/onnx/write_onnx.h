#pragma once

#include "model/graph/cut.h"

namespace layerscope {

/// Use `writeModel`.
std::string writeOnnx(const Model& model, const Cut& cut, const Disguise& disguise);

} // namespace layerscope
