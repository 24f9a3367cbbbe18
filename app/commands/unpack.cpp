#include "app/commands/commands.h"
#include "app/session/tensor_settings.h"
#include "engine/tensors/tensor_subject.h"
#include "model/base/file_guard.h"
#include "model/files/npy.h"

#include <nlohmann/json.hpp>

namespace layerscope {
namespace {

ExitStatus unpack(const Settings& settings, const Console& console)
{
    require(settings.has("type") && settings.has("shape"), "unpack needs --type and --shape");
    const std::optional<ElementType> type = elementTypeNamed(settings.text("type"));
    require(type && sizeOf(*type) > 0, "--type is \"{}\", expected a NumPy type such as uint8 or float32, or bfloat16",
            settings.text("type"));
    protectInput(settings.text("file"), "the dump", [] { return std::vector<Path>(); });
    requireWritable(settings.text("output"));
    const Shape shape = naming("--shape", [&] { return parseIntegers(settings.text("shape")); });
    const AxisOrder shapeOrder = axisOrderNamed(settings.text("shape-order", "nchw"));
    const RawDump dump = readRawDump(settings.text("file"), rawFormatOf(settings, *type, shape, shapeOrder));
    writeNpy(settings.text("output"), dump.tensor);
    console.notes(dump.notes);

    const BufferMap map(dump.layout);
    if (settings.has("json")) {
        console.printJson({{"line_pitch", map.linePitch()},
                           {"channel_pitch", map.channelPitch()},
                           {"batch_pitch", map.batchPitch()},
                           {"type", nameOf(npyTypeFor(*type))},
                           {"shape", shape},
                           {"layout", layoutJson(map)},
                           {"notes", dump.notes}});
    } else {
        console.print("Read " + bufferText(map));
        console.print(
            fmt::format("Wrote {} {} to {}", nameOf(npyTypeFor(*type)), shapeText(shape), settings.text("output")));
    }
    return ExitStatus::Done;
}

} // namespace

Command unpackCommand()
{
    Command command{
        .name = "unpack",
        .summary = "Read a padded or pitched buffer as a dense array",
        .positionals = {{"file", OptionKind::File, "FILE", "A raw dump, without a header"}},
        .options = {{"type", OptionKind::Text, "TYPE", "A NumPy type name, or bfloat16, which is widened to float32"},
                    {"shape", OptionKind::Text, "N,C,H,W", "Of the result: without padding, and unstitched"},
                    {"shape-order", OptionKind::Text, "ORDER",
                     "nchw (default) or nhwc: how --shape and the result are ordered"},
                    outputOption("OUT.npy", "Where to write the array")},
        .run = unpack};
    command.options.insert(command.options.end(), layoutOptions().begin(), layoutOptions().end());
    return command;
}

} // namespace layerscope
