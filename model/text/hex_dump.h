#pragma once

#include "model/text/written_values.h"

#include <optional>
#include <span>

namespace layerscope {

/// Nothing unless all are pairs of hexadecimal digits.
std::optional<std::string> bytesOfHex(std::string_view digits);

/// What xxd, hexdump, od, gdb or a loop around printf has written. Nothing if the lines are no hex dump, or might as
/// well be decimals. Throws, with the line and both counts, where an offset shows that bytes were lost.
std::optional<WrittenValues> parseHexDump(std::span<const std::string> lines);

} // namespace layerscope
