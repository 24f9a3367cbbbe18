#include "app/session/built_in.h"

#include "model/base/error.h"

#include <algorithm>

namespace layerscope {

std::span<const BuiltInText> builtInTexts()
{
    static constexpr BuiltInText all[] = {
#include "built_in_texts.inc"
    };
    return all;
}

std::string builtInText(std::string_view path)
{
    const auto found = std::ranges::find(builtInTexts(), path, &BuiltInText::path);
    require(found != builtInTexts().end(), "there is no built-in {}", path);
    return std::string(found->text);
}

} // namespace layerscope
