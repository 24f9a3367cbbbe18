#pragma once

#include <string_view>

namespace layerscope {

std::string_view programVersion();

} // namespace layerscope
