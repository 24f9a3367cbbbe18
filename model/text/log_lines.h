#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace layerscope {

/// Each line of a text with Unix line ends, trimmed, and without what a terminal or a logger has put around it:
/// colours, a time, a level and a tag.
std::vector<std::string> bareLines(std::string_view text);

/// What stands between any of these separators.
std::vector<std::string_view> wordsBetween(std::string_view text, std::string_view separators);

} // namespace layerscope
