#pragma once

#include <span>
#include <string>
#include <string_view>

namespace layerscope {

/// A target's profile or a script, from resources/.
struct BuiltInText {
    std::string_view path;
    std::string_view text;
};

/// By path.
std::span<const BuiltInText> builtInTexts();
std::string builtInText(std::string_view path);

} // namespace layerscope
