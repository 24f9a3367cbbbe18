#include "model/tidl/tidl_io_file.h"

#include "model/base/error.h"
#include "model/base/text.h"

#include <algorithm>
#include <cstring>
#include <fmt/format.h>

namespace layerscope {
namespace {

constexpr std::int64_t wordBytes = 4;
constexpr std::int64_t nameBytes = 512;
constexpr std::int64_t headerWords = 6;

/// The file is a raw sTIDL_IOBufDesc_t with no version in it, so only its size tells its form.
struct Form {
    /// 0 for release 9.0, 1 once there were six dimensions, and 2 once there were buffer sizes.
    std::size_t revision = 0;
    std::int64_t inputSlots = 0;
    std::int64_t outputSlots = 0;
};

// One array follows another in this order. The number of pluses is the revision that brought it.
constexpr std::string_view inputArrays =
    "DataFormat ResizeType resizeWidth resizeHeight Width Height NumChannels +DIM2 +DIM1 ChannelPitch NumBatches PadL "
    "PadT PadR PadB PadCh rawDataInElementType ElementType ZeroPoint Layout DataId TensorScale DataName ++BufSize";
constexpr std::string_view outputArrays = "Width Height +DIM2 +DIM1 NumChannels ChannelPitch NumBatches PadL PadT PadR "
                                          "PadB PadCh ElementType DataId DataName "
                                          "TensorScale ZeroPoint Layout ++BufSize +numValidTensorDims";

/// The arrays that a revision has, each with the bytes of one slot.
std::vector<std::pair<std::string_view, std::int64_t>> arraysOf(std::string_view names, std::size_t revision)
{
    std::vector<std::pair<std::string_view, std::int64_t>> arrays;
    for (const std::string_view name : split(names, ' ')) {
        if (const std::size_t since = name.find_first_not_of('+'); since <= revision)
            arrays.emplace_back(name.substr(since), name == "DataName" ? nameBytes : wordBytes);
    }
    return arrays;
}

std::int64_t fileBytesOf(const Form& form)
{
    std::int64_t bytes = headerWords * wordBytes;
    for (const auto& [name, slotBytes] : arraysOf(inputArrays, form.revision))
        bytes += form.inputSlots * slotBytes;
    for (const auto& [name, slotBytes] : arraysOf(outputArrays, form.revision))
        bytes += form.outputSlots * slotBytes;
    return bytes;
}

/// The arrays have room for each core of the device that the tools were built for.
Form formOfSize(std::int64_t bytes)
{
    std::vector<std::int64_t> sizes;
    for (const Form& single : {Form{0, 32, 32}, Form{1, 32, 128}, Form{2, 32, 128}}) {
        for (const std::int64_t cores : {1, 2, 4}) {
            const Form form{single.revision, single.inputSlots * cores, single.outputSlots * cores};
            if (sizes.emplace_back(fileBytesOf(form)) == bytes)
                return form;
        }
    }
    fail("{} bytes, expected {}, as TIDL 9.0 to 11.2 write for 1, 2 or 4 cores", bytes,
         fmt::format("{}", fmt::join(sizes, ", ")));
}

template <class Word>
Word wordAt(std::string_view bytes, std::int64_t offset)
{
    Word word{};
    std::memcpy(&word, &bytes[offset], sizeof word);
    return word;
}

/// The arrays of the inputs, or those of the outputs.
class Arrays {
public:
    /// Takes them off the front of `rest`.
    Arrays(std::string_view& rest, std::string_view names, std::int64_t slots, std::size_t revision)
    {
        for (const auto& [name, slotBytes] : arraysOf(names, revision)) {
            m_arrays[name] = rest.substr(0, slots * slotBytes);
            rest.remove_prefix(m_arrays[name].size());
        }
    }

    bool has(std::string_view array) const { return m_arrays.contains(array); }
    std::int64_t integer(std::string_view array, std::int64_t slot) const
    {
        return wordAt<std::int32_t>(m_arrays.at(array), slot * wordBytes);
    }
    double scale(std::int64_t slot) const { return wordAt<float>(m_arrays.at("TensorScale"), slot * wordBytes); }
    std::string name(std::int64_t slot) const
    {
        const std::string_view padded = m_arrays.at("DataName").substr(slot * nameBytes, nameBytes);
        return std::string(padded.substr(0, padded.find('\0')));
    }

private:
    std::map<std::string_view, std::string_view> m_arrays;
};

TidlBuffer bufferAt(const Arrays& arrays, std::int64_t slot, std::string kind)
{
    const auto at = [&](std::string_view array) { return arrays.integer(array, slot); };
    const auto stored = [&](std::string_view array) {
        return TidlParam{ParamSource::File, {static_cast<double>(at(array))}, "from the io file"};
    };
    TidlBuffer buffer{.name = arrays.name(slot), .kind = std::move(kind)};
    TidlParams& params = buffer.params;
    params[TidlField::ElementType] = stored("ElementType");
    params[TidlField::TensorZeroPoint] = stored("ZeroPoint");
    params[TidlField::DataId] = stored("DataId");
    params[TidlField::TensorScale] = {ParamSource::File, {arrays.scale(slot)}, "from the io file"};
    if (!attempt([&] { return params.elementType(); }))
        return buffer; // a type of a later release

    const ImageSize size{std::max<std::int64_t>(at("NumBatches"), 1), at("NumChannels"), at("Height"), at("Width")};
    BufferLayout layout = BufferLayout::dense(imageSpec(size, AxisOrder::Nchw, params.elementType()), AxisOrder::Nchw);
    if (arrays.has("DIM1"))
        layout.shape.insert(layout.shape.begin() + 1,
                            {std::max<std::int64_t>(at("DIM1"), 1), std::max<std::int64_t>(at("DIM2"), 1)});
    layout.border = {at("PadL"), at("PadT"), at("PadR"), at("PadB")};
    layout.channelPadding = at("PadCh");
    layout.channelPitch = at("ChannelPitch");
    params.describeLayout(BufferMap(layout), ParamSource::File, "from the io file");
    params[TidlField::Pitch].source = ParamSource::Computed;
    params[TidlField::Pitch].remark = "from the io file's channel pitch and borders";
    if (at("Layout") == 1)
        params[TidlField::DimValues].remark += ", which marks the buffer as NHWC";
    buffer.layout = layout;
    return buffer;
}

} // namespace

std::vector<TidlBuffer> decodeTidlIoFile(std::string_view bytes)
{
    const Form form = formOfSize(std::ssize(bytes));
    std::string_view rest = bytes.substr(headerWords * wordBytes);
    std::vector<TidlBuffer> buffers;
    const auto read = [&](const std::string& kind, std::int64_t count, std::string_view names, std::int64_t slots) {
        require(count >= 0 && count <= slots, "{} {}s, expected 0 to {}", count, kind, slots);
        const Arrays arrays(rest, names, slots, form.revision);
        for (std::int64_t slot = 0; slot < count; ++slot)
            buffers.push_back(naming(fmt::format("{} {}", kind, slot), [&] { return bufferAt(arrays, slot, kind); }));
    };
    read("input", wordAt<std::int32_t>(bytes, 0), inputArrays, form.inputSlots);
    read("output", wordAt<std::int32_t>(bytes, wordBytes), outputArrays, form.outputSlots);
    return buffers;
}

} // namespace layerscope
