#include "engine/input/input_kind.h"

#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace layerscope {

std::span<const InputKind* const> inputKinds()
{
    static constexpr const InputKind* kinds[] = {
        &pictureFiles, &arrayFiles, &audioFiles, &printedFiles, &textFiles,
    };
    return kinds;
}

const InputKind* inputKindOf(const Path& file)
{
    const std::string extension = lowercaseExtension(file);
    for (const InputKind* kind : inputKinds()) {
        if (std::ranges::count(split(kind->extensions, ' '), extension) > 0)
            return kind;
    }
    return nullptr;
}

std::string inputKindsText()
{
    std::vector<std::string> parts;
    for (const InputKind* kind : inputKinds())
        parts.push_back(fmt::format("{} ({})", kind->name, kind->extensions));
    return fmt::to_string(fmt::join(parts, " or "));
}

} // namespace layerscope
