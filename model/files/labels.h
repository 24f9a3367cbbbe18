#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace layerscope {

/// Class names in the order of their indices, from lines, numbered lines, a table or JSON. A file can often be read in
/// several ways ("20 km/h" may be class 20): this is the likeliest that gives one of `counts`, or else the likeliest.
std::vector<std::string> parseLabels(std::string_view bytes, std::span<const std::int64_t> counts = {});

} // namespace layerscope
