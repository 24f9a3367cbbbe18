#include "app/session/tensor_settings.h"

#include "model/base/error.h"
#include "model/base/text.h"

#include <algorithm>

namespace layerscope {
namespace {

Shape pairOf(const Settings& settings, std::string_view name, std::string_view fallback)
{
    const std::string text = settings.text(name, fallback);
    const Shape numbers = attempt([&] { return parseIntegers(text); }).value_or(Shape());
    require(numbers.size() == 2, "--{} is \"{}\", expected two whole numbers with a comma between", name, text);
    return numbers;
}

} // namespace

RawFormat rawFormatOf(const Settings& settings, ElementType type, const Shape& shape, AxisOrder shapeOrder)
{
    const auto number = [&](std::string_view name) {
        return settings.integer(name, 0, std::numeric_limits<std::int64_t>::max());
    };
    const bool infer = settings.text(option::linePitch) == "auto";
    const Shape stitch = pairOf(settings, option::stitch, "1,1");
    const Shape gap = pairOf(settings, option::stitchGap, "0,0");
    return {{.type = type,
             .shape = shape,
             .shapeOrder = shapeOrder,
             .order = axisOrderNamed(settings.text(option::order, nameOf(shapeOrder))),
             .border = Border::tidl(number(option::padW).value_or(0), number(option::padH).value_or(0)),
             .stitching = {stitch[0], stitch[1], gap[0], gap[1]},
             .channelPadding = number(option::channelPadding).value_or(0),
             .channelBlock = number(option::channelBlock).value_or(1),
             .alignment = number(option::align).value_or(1),
             .linePitch = infer ? std::nullopt : number(option::linePitch),
             .channelPitch = number(option::channelPitch),
             .batchPitch = number(option::batchPitch)},
            infer};
}

Path artifactsPath(const Settings& settings)
{
    if (settings.has(option::artifacts))
        return settings.text(option::artifacts);
    const Settings::Values evidence = settings.list(option::evidence);
    const auto found = std::ranges::find_if(evidence, [](const std::string& path) { return isTidlArtifacts(path); });
    return found == evidence.end() ? Path() : Path(*found);
}

std::shared_ptr<const TidlArtifacts> loadArtifacts(const Path& path)
{
    return path.empty() ? nullptr : std::make_shared<const TidlArtifacts>(readTidlArtifacts(path));
}

} // namespace layerscope
