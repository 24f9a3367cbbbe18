#include "app/workspace/layout_settings.h"

#include "model/base/error.h"
#include "model/base/text.h"

#include <algorithm>

namespace layerscope {
namespace {

std::string prefixOf(TensorId id)
{
    return fmt::format("{}:#{}=", id.graph, id.tensor);
}

std::map<std::string_view, std::int64_t*> numbersIn(BufferLayout& layout)
{
    return {{"pad-left", &layout.border.left},
            {"pad-right", &layout.border.right},
            {"pad-top", &layout.border.top},
            {"pad-bottom", &layout.border.bottom},
            {"stitch-across", &layout.stitching.across},
            {"stitch-down", &layout.stitching.down},
            {"gap-across", &layout.stitching.gapWidth},
            {"gap-down", &layout.stitching.gapHeight},
            {"channel-padding", &layout.channelPadding},
            {"channel-block", &layout.channelBlock},
            {"align", &layout.alignment}};
}

std::map<std::string_view, std::optional<std::int64_t>*> pitchesIn(BufferLayout& layout)
{
    return {{"line-pitch", &layout.linePitch},
            {"channel-pitch", &layout.channelPitch},
            {"batch-pitch", &layout.batchPitch}};
}

void readField(std::string_view field, BufferLayout& layout)
{
    const auto parts = split(field, ':');
    const std::optional<std::int64_t> number = parts.size() == 2 ? parseInteger(parts[1]) : std::nullopt;
    if (field == "shared-border")
        layout.border.shared = true;
    else if (parts.size() == 2 && parts[0] == "order")
        layout.order = axisOrderNamed(parts[1]);
    else if (number && parts[0] == "dim-pitch")
        layout.dimPitches.push_back(*number);
    else if (number && numbersIn(layout).contains(parts[0]))
        *numbersIn(layout).at(parts[0]) = *number;
    else if (number && pitchesIn(layout).contains(parts[0]))
        *pitchesIn(layout).at(parts[0]) = number;
    else
        fail("--{} has \"{}\", expected a field such as order:nchw or line-pitch:64", option::ownLayout.name, field);
}

} // namespace

std::optional<DeviceBuffer> ownBufferOf(const Settings& settings, TensorId id, std::span<const DeviceBuffer> offered)
{
    const Settings::Values values = settings.list(option::ownLayout);
    const std::string prefix = prefixOf(id);
    const auto value = std::ranges::find_if(values, [&](const std::string& text) { return text.starts_with(prefix); });
    if (value == values.end() || offered.empty())
        return std::nullopt;
    auto fields = split(std::string_view(*value).substr(prefix.size()), ',');
    const auto typed = std::ranges::find_if(offered, [&](const DeviceBuffer& buffer) {
        return std::ranges::count(fields, fmt::format("type:{}", nameOf(buffer.layout.type))) > 0;
    });
    std::erase_if(fields, [](std::string_view field) { return field.starts_with("type:"); });
    const DeviceBuffer& base = typed == offered.end() ? offered.front() : *typed;
    BufferLayout layout = BufferLayout::dense({base.layout.type, base.layout.shape}, base.layout.shapeOrder);
    for (const std::string_view field : fields)
        readField(field, layout);
    return DeviceBuffer{LayoutKind::Custom, layout, base.quantization};
}

Settings::Values withOwnLayout(const Settings& settings, TensorId id, BufferLayout layout)
{
    std::string text = fmt::format("{}type:{},order:{}", prefixOf(id), nameOf(layout.type), nameOf(layout.order));
    text += layout.border.shared ? ",shared-border" : "";
    BufferLayout plain;
    for (const auto& [name, number] : numbersIn(layout))
        text += *number == *numbersIn(plain).at(name) ? "" : fmt::format(",{}:{}", name, *number);
    for (const auto& [name, pitch] : pitchesIn(layout))
        text += *pitch ? fmt::format(",{}:{}", name, **pitch) : "";
    for (const std::int64_t pitch : layout.dimPitches)
        text += fmt::format(",dim-pitch:{}", pitch);

    Settings::Values values = settings.list(option::ownLayout);
    std::erase_if(values, [&](const std::string& value) { return value.starts_with(prefixOf(id)); });
    values.push_back(std::move(text));
    std::ranges::sort(values);
    return values;
}

} // namespace layerscope
