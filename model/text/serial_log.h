#pragma once

#include "model/text/written_values.h"

#include <span>
#include <string_view>
#include <vector>

namespace layerscope {

/// Whether it has a line of the form "@tensor NAME TYPE FIRST/COUNT: VALUES;".
bool hasTensorLines(std::string_view text);

/// The tensors of the first whole run in such a log. `notes` gains what was passed over. Throws, with the line and both
/// counts, if no run is whole.
std::vector<WrittenValues> parseSerialLog(std::span<const std::string> lines, std::vector<std::string>& notes);

} // namespace layerscope
