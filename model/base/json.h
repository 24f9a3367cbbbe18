#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <string_view>

namespace layerscope {

/// Keys keep their order. Sources that build or read one include <nlohmann/json.hpp>; headers never do.
using Json = nlohmann::ordered_json;

/// Strict JSON: a non-finite number becomes "inf", "-inf" or "nan", and bytes that are not UTF-8 are replaced.
std::string jsonText(Json document);

/// Takes UTF-8 or UTF-16 with a byte-order mark. Throws an error with the line and the cause.
Json parseJson(std::string_view bytes);

} // namespace layerscope
