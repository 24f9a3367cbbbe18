#include "model/tidl/tidl_io_file.h"

#include "model/base/error.h"
#include "model/base/text.h"

#include <algorithm>
#include <cstring>

namespace layerscope {
namespace {

constexpr std::int64_t wordBytes = 4;
constexpr std::int64_t nameBytes = 512;
constexpr std::int64_t headerWords = 6;

/// The file is a raw sTIDL_IOBufDesc_t with no version in it, so only its size tells the release.
struct Release {
    std::int64_t fileBytes;
    std::int64_t inputSlots;
    std::int64_t outputSlots;
    bool hasSixDimensions;
};

constexpr Release releases[] = {{37272, 32, 32, false}, {94616, 32, 128, true}, {378392, 128, 512, true}};

// One array follows another in this order. Those with a plus came with six dimensions.
constexpr std::string_view inputArrays =
    "DataFormat ResizeType resizeWidth resizeHeight Width Height NumChannels +DIM2 +DIM1 ChannelPitch NumBatches PadL "
    "PadT PadR PadB PadCh rawDataInElementType ElementType ZeroPoint Layout DataId TensorScale DataName +BufSize";
constexpr std::string_view outputArrays = "Width Height +DIM2 +DIM1 NumChannels ChannelPitch NumBatches PadL PadT PadR "
                                          "PadB PadCh ElementType DataId DataName "
                                          "TensorScale ZeroPoint Layout +BufSize +numValidTensorDims";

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
    Arrays(std::string_view& rest, std::string_view names, std::int64_t slots, const Release& release)
    {
        for (std::string_view name : split(names, ' ')) {
            if (name.starts_with('+') && !release.hasSixDimensions)
                continue;
            name.remove_prefix(name.starts_with('+') ? 1 : 0);
            m_arrays[name] = rest.substr(0, slots * (name == "DataName" ? nameBytes : wordBytes));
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
    const auto* release = std::ranges::find(releases, std::ssize(bytes), &Release::fileBytes);
    require(release != std::end(releases), "{} bytes, expected {} (TIDL 9.0), {} (10.0) or {} (11.2)", bytes.size(),
            releases[0].fileBytes, releases[1].fileBytes, releases[2].fileBytes);
    std::string_view rest = bytes.substr(headerWords * wordBytes);
    std::vector<TidlBuffer> buffers;
    const auto read = [&](const std::string& kind, std::int64_t count, std::string_view names, std::int64_t slots) {
        require(count >= 0 && count <= slots, "{} {}s, expected 0 to {}", count, kind, slots);
        const Arrays arrays(rest, names, slots, *release);
        for (std::int64_t slot = 0; slot < count; ++slot)
            buffers.push_back(naming(fmt::format("{} {}", kind, slot), [&] { return bufferAt(arrays, slot, kind); }));
    };
    read("input", wordAt<std::int32_t>(bytes, 0), inputArrays, release->inputSlots);
    read("output", wordAt<std::int32_t>(bytes, wordBytes), outputArrays, release->outputSlots);
    return buffers;
}

} // namespace layerscope
