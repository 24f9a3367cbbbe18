#pragma once

#include <string>
#include <string_view>

namespace layerscope {

/// A text file's bytes as UTF-8. A byte-order mark selects UTF-16 and is dropped.
std::string decodeText(std::string_view bytes);

} // namespace layerscope
