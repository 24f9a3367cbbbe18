#pragma once

#include "model/writing/writing.h"

namespace layerscope {

std::string writeTfLite(const Writing& writing);

} // namespace layerscope
