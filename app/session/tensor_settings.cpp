#include "app/session/tensor_settings.h"

#include "model/base/error.h"
#include "model/base/text.h"

#include <algorithm>

namespace layerscope {
namespace {

constexpr Option inspector[] = {
    {"artifacts", OptionKind::File, "PATH",
     "TIDL's artifacts, for the real buffers (default: --evidence, if it has them)"},
    {"inspect", OptionKind::Text, "[GRAPH:]TENSOR", "Lock the window's inspector to this tensor"},
    {"own-layout", OptionKind::Text, "GRAPH:#TENSOR=FIELDS",
     "A buffer layout of your own for one tensor, such as 0:#5=order:nchw,line-pitch:64", true},
};

constexpr Option layout[] = {
    {"order", OptionKind::Text, "ORDER", "nchw (planar) or nhwc (interleaved): how the buffer is laid out"},
    {"pad-w", OptionKind::Text, "N", "The border beside each row, in pixels"},
    {"pad-h", OptionKind::Text, "N", "The border above and below, in rows"},
    {"line-pitch", OptionKind::Text, "N|auto", "Elements from one row to the next (default: the width and one border)"},
    {"channel-pitch", OptionKind::Text, "N", "Elements from one channel's plane to the next"},
    {"batch-pitch", OptionKind::Text, "N", "Elements from one image, or one stitched image, to the next"},
    {"channel-padding", OptionKind::Text, "N", "Unused channels after the last"},
    {"align", OptionKind::Text, "BYTES", "Round the default line pitch up to a multiple of this"},
    {"stitch", OptionKind::Text, "ACROSS,DOWN", "Images of the batch that lie side by side"},
    {"stitch-gap", OptionKind::Text, "W,H", "The gaps between stitched images"},
};

Shape pairOf(const Settings& settings, std::string_view name, std::string_view fallback)
{
    const std::string text = settings.text(name, fallback);
    const Shape numbers = attempt([&] { return parseIntegers(text); }).value_or(Shape());
    require(numbers.size() == 2, "--{} is \"{}\", expected two whole numbers with a comma between", name, text);
    return numbers;
}

} // namespace

OptionTable inspectorOptions()
{
    return inspector;
}

OptionTable layoutOptions()
{
    return layout;
}

RawFormat rawFormatOf(const Settings& settings, ElementType type, const Shape& shape, AxisOrder shapeOrder)
{
    const auto number = [&](std::string_view name) {
        return settings.integer(name, 0, std::numeric_limits<std::int64_t>::max());
    };
    const bool infer = settings.text("line-pitch") == "auto";
    const Shape stitch = pairOf(settings, "stitch", "1,1");
    const Shape gap = pairOf(settings, "stitch-gap", "0,0");
    return {{.type = type,
             .shape = shape,
             .shapeOrder = shapeOrder,
             .order = axisOrderNamed(settings.text("order", nameOf(shapeOrder))),
             .border = Border::tidl(number("pad-w").value_or(0), number("pad-h").value_or(0)),
             .stitching = {stitch[0], stitch[1], gap[0], gap[1]},
             .channelPadding = number("channel-padding").value_or(0),
             .alignment = number("align").value_or(1),
             .linePitch = infer ? std::nullopt : number("line-pitch"),
             .channelPitch = number("channel-pitch"),
             .batchPitch = number("batch-pitch")},
            infer};
}

Path artifactsPath(const Settings& settings)
{
    if (settings.has("artifacts"))
        return settings.text("artifacts");
    const Settings::Values evidence = settings.list("evidence");
    const auto found = std::ranges::find_if(evidence, [](const std::string& path) { return isTidlArtifacts(path); });
    return found == evidence.end() ? Path() : Path(*found);
}

std::shared_ptr<const TidlArtifacts> loadArtifacts(const Path& path)
{
    return path.empty() ? nullptr : std::make_shared<const TidlArtifacts>(readTidlArtifacts(path));
}

} // namespace layerscope
