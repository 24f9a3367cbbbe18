#pragma once

#include "model/text/written_values.h"

#include <span>
#include <vector>

namespace layerscope {

/// Each run of lines that hold only numbers, however they are wrapped and bracketed. It is named by what stands before
/// a colon or an equals sign on its first line, or else by the line above it.
std::vector<WrittenValues> parseNumberLists(std::span<const std::string> lines);

} // namespace layerscope
