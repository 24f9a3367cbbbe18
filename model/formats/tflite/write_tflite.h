#pragma once

#include "model/graph/writing.h"

namespace layerscope {

std::string writeTfLite(const Writing& writing);

} // namespace layerscope
