#pragma once

#include "model/writing/writing.h"

namespace layerscope {

std::string writeOnnx(const Writing& writing);

} // namespace layerscope
