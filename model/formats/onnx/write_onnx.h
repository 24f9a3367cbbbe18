#pragma once

#include "model/graph/writing.h"

namespace layerscope {

std::string writeOnnx(const Writing& writing);

} // namespace layerscope
