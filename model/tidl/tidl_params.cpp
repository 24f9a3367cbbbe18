#include "model/tidl/tidl_params.h"

#include "model/base/error.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

using Field = TidlField;

constexpr std::size_t valuesListed = 6;
constexpr std::size_t mostDimensions = 6;

constexpr TidlFieldInfo fields[] = {
    {Field::DataId, "dataId", "Names the buffer within its subgraph; trace files carry it."},
    {Field::ElementType, "elementType", "The stored type, as eTIDL_ElementType numbers it."},
    {Field::NumDim, "numDim", "How many entries dimValues has."},
    {Field::DataQ, "dataQ", "Once the position of the binary point.", true, true},
    {Field::MinValue, "minValue", "Once the accumulator's lowest value.", true, true},
    {Field::MaxValue, "maxValue", "Once the accumulator's highest value.", true, true},
    {Field::MinTensorValue, "minTensorValue", "The low end of the range, in real units.", false},
    {Field::MaxTensorValue, "maxTensorValue", "The high end of the range, in real units.", false},
    {Field::TensorScale, "tensorScale", "Steps per real unit: 1 / a TFLite or ONNX scale.", false},
    {Field::TensorZeroPoint, "tensorZeroPoint", "The code that stands for 0.0."},
    {Field::TensorType, "tensorType", "0 if symmetric (zero point 0), 1 if asymmetric."},
    {Field::PadW, "padW", "The buffer's border between rows, in elements."},
    {Field::PadH, "padH", "The buffer's border above and below, in rows."},
    {Field::BatchPadW, "batchPadW", "The gap between images stitched across."},
    {Field::BatchPadH, "batchPadH", "The gap between images stitched down."},
    {Field::NumBatchW, "numBatchW", "How many images are stitched across."},
    {Field::NumBatchH, "numBatchH", "How many images are stitched down."},
    {Field::RoundBits, "roundBits", "The right shift from accumulator to output."},
    {Field::Pitch, "pitch", "Elements from one batch, channel and line to the next."},
    {Field::DimValues, "dimValues", "The sizes without the border, outermost first."},
    {Field::DynDimMask, "dynDimMask", "Bit N is set if dimValues[N] may change while running."},
};

struct TidlType {
    std::string_view name;
    ElementType type;
};

// In the order of their numbers.
constexpr auto types = std::to_array<TidlType>({
    {"TIDL_UnsignedChar", ElementType::UInt8},
    {"TIDL_SignedChar", ElementType::Int8},
    {"TIDL_UnsignedShort", ElementType::UInt16},
    {"TIDL_SignedShort", ElementType::Int16},
    {"TIDL_UnsignedWord", ElementType::UInt32},
    {"TIDL_SignedWord", ElementType::Int32},
    {"TIDL_SinglePrecFloat", ElementType::Float32},
    {"TIDL_UnsignedDoubleWord", ElementType::UInt64},
    {"TIDL_SignedDoubleWord", ElementType::Int64},
    {"TIDL_Bool", ElementType::Bool},
});

std::optional<int> numberOfType(decltype(types)::const_iterator found)
{
    return found == types.end() ? std::nullopt : std::optional<int>(found - types.begin());
}

const TidlFieldInfo& infoOf(Field field)
{
    return fields[static_cast<std::size_t>(field)];
}

std::int64_t unstitchedExtent(std::int64_t extent, std::int64_t images, std::int64_t gap)
{
    const std::int64_t data = extent - checkedProduct(gap, images - 1);
    require(data >= 0 && data % images == 0, "a size of {} does not hold {} images with gaps of {}", extent, images,
            gap);
    return data / images;
}

} // namespace

std::span<const TidlFieldInfo> tidlFields()
{
    return fields;
}

std::string_view nameOf(ParamSource source)
{
    constexpr std::string_view names[] = {"not applicable", "file", "computed"};
    return names[static_cast<std::size_t>(source)];
}

std::optional<int> tidlTypeNamed(std::string_view name)
{
    return numberOfType(std::ranges::find(types, name, &TidlType::name));
}

Shape TidlParam::integers() const
{
    Shape whole;
    for (const double value : values) {
        require(std::abs(value) <= 0x1p53 && value == std::floor(value), "found {}, expected a whole number", value);
        whole.push_back(static_cast<std::int64_t>(value));
    }
    return whole;
}

void TidlParams::describeLayout(const BufferMap& map, ParamSource source, const std::string& remark)
{
    const auto set = [&](Field field, const Shape& values) {
        (*this)[field] = {source, {values.begin(), values.end()}, remark};
    };
    const BufferLayout& layout = map.layout();
    if (const std::optional<int> number = numberOfType(std::ranges::find(types, layout.type, &TidlType::type)))
        set(Field::ElementType, {*number});
    else
        (*this)[Field::ElementType] = {.values = {-1}, .remark = fmt::format("TIDL has no {}", nameOf(layout.type))};
    set(Field::PadW, {layout.border.left});
    set(Field::PadH, {layout.border.top});
    set(Field::BatchPadW, {layout.stitching.gapWidth});
    set(Field::BatchPadH, {layout.stitching.gapHeight});
    set(Field::NumBatchW, {layout.stitching.across});
    set(Field::NumBatchH, {layout.stitching.down});

    Shape sizes = map.outerSizes();
    Shape pitches = map.outerPitches();
    // TIDL's structure has four dimensions or six.
    if (sizes.size() + 3 == mostDimensions - 1) {
        pitches.insert(pitches.begin(), map.elementCount());
        sizes = expandDims(sizes, 0);
    }
    const Shape image = imageShape({1, map.size().channels, map.stitchedHeight(), map.stitchedWidth()}, layout.order);
    sizes.insert(sizes.end(), image.begin() + 1, image.end());
    pitches.push_back(map.isPlanar() ? map.channelPitch() : map.linePitch());
    pitches.push_back(map.isPlanar() ? map.linePitch() : map.pixelPitch());
    set(Field::NumDim, {std::ssize(sizes)});
    set(Field::DimValues, sizes);
    set(Field::Pitch, pitches);
}

ElementType TidlParams::elementType() const
{
    const TidlParam& param = (*this)[Field::ElementType];
    require(param.applies(), "no elementType is given");
    require(param.integer() >= 0 && param.integer() < std::ssize(types), "elementType is {}, expected 0 to {}",
            param.integer(), types.size() - 1);
    return types[param.integer()].type;
}

BufferLayout TidlParams::layout() const
{
    const auto at = [this](Field field) { return (*this)[field].integer(); };
    Shape shape = (*this)[Field::DimValues].integers();
    const Shape pitches = (*this)[Field::Pitch].integers();
    const std::size_t rank = shape.size();
    require(rank >= 4 && pitches.size() == rank - 1, "{} dimensions and {} pitches, expected 4 and 3, or 6 and 5", rank,
            pitches.size());
    const Stitching stitching{std::max<std::int64_t>(at(Field::NumBatchW), 1),
                              std::max<std::int64_t>(at(Field::NumBatchH), 1), at(Field::BatchPadW),
                              at(Field::BatchPadH)};
    const std::int64_t stitched = checkedProduct(stitching.across, stitching.down);
    shape[0] = checkedProduct(shape[0], stitched);
    shape[rank - 2] = unstitchedExtent(shape[rank - 2], stitching.down, stitching.gapHeight);
    shape[rank - 1] = unstitchedExtent(shape[rank - 1], stitching.across, stitching.gapWidth);
    return {.type = elementType(),
            .shape = shape,
            .border = Border::tidl(at(Field::PadW), at(Field::PadH)),
            .stitching = stitching,
            .linePitch = pitches[rank - 2],
            .channelPitch = pitches[rank - 3],
            .batchPitch = pitches[0],
            .dimPitches = stitched > 1 ? Shape() : Shape(pitches.begin() + 1, pitches.end() - 2)};
}

QuantizationPtr TidlParams::quantization() const
{
    const double stepsPerUnit = (*this)[Field::TensorScale].values.front();
    if (!isInteger(elementType()) || !(stepsPerUnit > 0))
        return nullptr;
    return perTensorQuantization(static_cast<float>(1 / stepsPerUnit), (*this)[Field::TensorZeroPoint].integer());
}

std::string TidlParams::text(TidlField field) const
{
    const TidlParam& param = (*this)[field];
    if (!param.applies())
        return "–";
    const std::span listed = std::span(param.values).first(std::min(param.values.size(), valuesListed));
    const std::string numbers = fmt::format("{:.{}g}", fmt::join(listed, ", "), infoOf(field).isWhole ? 16 : 7);
    if (field == Field::ElementType && param.values[0] >= 0 && param.values[0] < types.size())
        return fmt::format("{} ({})", numbers, types[static_cast<std::size_t>(param.values[0])].name);
    if (param.values.size() > listed.size())
        return fmt::format("[{}, … {} in all]", numbers, param.values.size());
    return listed.size() == 1 ? numbers : "[" + numbers + "]";
}

std::string TidlParams::sourceText(TidlField field) const
{
    const TidlParam& param = (*this)[field];
    if (!infoOf(field).isRetired)
        return std::string(nameOf(param.source));
    return param.applies() ? fmt::format("{}, retired", nameOf(param.source)) : "retired";
}

} // namespace layerscope
