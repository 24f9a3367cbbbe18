#include "engine/input/array_files.h"

#include "engine/input/feed.h"
#include "model/base/error.h"
#include "model/base/text.h"
#include "model/files/csv.h"
#include "model/files/npy.h"
#include "model/formats/onnx/read_onnx.h"
#include "model/tensor/convert.h"
#include "model/tensor/packed.h"

#include <algorithm>

namespace layerscope {
namespace {

struct Extensions {
    InputFileKind kind;
    std::string_view list;
};

constexpr Extensions extensions[] = {
    {InputFileKind::Npy, ".npy"},
    {InputFileKind::Npz, ".npz"},
    {InputFileKind::OnnxTensor, ".pb"},
    {InputFileKind::Raw, ".bin .raw"},
    {InputFileKind::Csv, ".csv .tsv .txt"},
    {InputFileKind::Picture, ".png .jpg .jpeg .bmp .gif .webp .tif .tiff .tga .ppm .pgm .pbm"},
};

Tensor arrayNamed(const Path& file, const std::vector<std::string>& names)
{
    const std::vector<NamedTensor> arrays = readNpz(file);
    for (const std::string& name : names) {
        if (const auto found = std::ranges::find(arrays, name, &NamedTensor::name); found != arrays.end())
            return found->value;
    }
    if (arrays.size() == 1)
        return arrays.front().value;
    std::string present;
    for (const NamedTensor& array : std::span(arrays).first(std::min<std::size_t>(arrays.size(), 8)))
        present += (present.empty() ? "" : ", ") + printable(array.name);
    fail("{}: none of its {} arrays is named \"{}\"; it has {}", pathText(file), arrays.size(),
         printable(names.front()), present);
}

/// The input's shape for a file of `count` values that has none. Of open sizes, only the last is taken from the count.
std::optional<Shape> shapeHolding(const TensorInfo& input, std::int64_t count)
{
    Shape shape = input.declaredShape.value_or(Shape{openDimension});
    const auto lastOpen = std::find(shape.rbegin(), shape.rend(), openDimension);
    // Beyond the batch and one more, no count can tell open sizes apart.
    if (shape.size() > 1 && std::count(shape.begin() + 1, shape.end(), openDimension) > 1)
        return std::nullopt;
    std::ranges::replace(shape, openDimension, 1);
    if (lastOpen != shape.rend() && elementCount(shape) > 0)
        *lastOpen = count / elementCount(shape);
    return elementCount(shape) == count ? std::optional(shape) : std::nullopt;
}

std::string declaredText(const TensorInfo& input)
{
    return shapeText(input.declaredShape.value_or(Shape{openDimension}));
}

ArrayFile readRaw(std::string_view bytes, const TensorInfo& input)
{
    require(!bytes.empty(), "the file is empty");
    for (const ElementType type : {input.type, input.quantization ? ElementType::Float32 : input.type}) {
        const std::int64_t count = std::ssize(bytes) * 8 / std::max(bitsOf(type), 1);
        const std::optional<Shape> shape = shapeHolding(input, count);
        if (shape && packedSizeOf({type, *shape}) == std::ssize(bytes)) {
            return {{fromPackedBytes({type, *shape}, bytes)},
                    {fmt::format("raw bytes are read as little-endian {} {}", nameOf(type), shapeText(*shape))}};
        }
    }
    fail("{} bytes do not fit the input \"{}\": {} of shape {} takes {}", bytes.size(), printable(input.name),
         nameOf(input.type), declaredText(input), packedSizeOf({input.type, assumedShape(input)}));
}

/// Text has no type, so whole numbers that an integer input can hold are its codes.
Tensor typedNumbers(const Tensor& numbers, const TensorInfo& input, std::vector<std::string>& notes)
{
    if (isFloat(input.type))
        return numbers;
    const Tensor codes = convertExactly(numbers, input.type);
    require(codes || input.quantization, "it holds numbers that the input \"{}\", of type {}, cannot hold",
            printable(input.name), nameOf(input.type));
    if (input.quantization)
        notes.emplace_back(codes ? "whole numbers are taken as quantized codes"
                                 : "the numbers are real values, and are quantized");
    return codes ? codes : numbers;
}

ArrayFile samplesIn(CsvTable table, const TensorInfo& input)
{
    const Shape size = table.numbers.shape();
    const Tensor numbers = typedNumbers(table.numbers, input, table.notes);
    if (const std::optional<Shape> shape = shapeHolding(input, numbers.count())) {
        Shape squeezed = *shape;
        std::erase(squeezed, 1);
        require(squeezed.size() != 2 || squeezed == size || std::ranges::count(size, 1) > 0,
                "a table of {} does not fit the input \"{}\" of shape {}", shapeText(size), printable(input.name),
                declaredText(input));
        return {{numbers.reshaped(*shape)}, std::move(table.notes)};
    }

    const std::optional<Shape> rowShape = shapeHolding(input, size[1]);
    require(rowShape.has_value(), "a table of {} does not fit the input \"{}\" of shape {}, whole or row by row",
            shapeText(size), printable(input.name), declaredText(input));
    ArrayFile rows{.notes = std::move(table.notes)};
    rows.notes.emplace_back("each row is one sample");
    const std::int64_t rowBytes = numbers.byteSize() / size[0];
    for (std::int64_t row = 0; row < size[0]; ++row)
        rows.samples.push_back(
            Tensor::copyOf({numbers.type(), *rowShape}, numbers.bytes().subspan(row * rowBytes, rowBytes)));
    return rows;
}

ArrayFile readCsv(std::string_view bytes, const TensorInfo& input)
{
    const Result<ArrayFile> separated = attempt([&] { return samplesIn(parseCsv(bytes), input); });
    if (separated)
        return *separated;
    const Result<ArrayFile> decimal =
        attempt([&] { return samplesIn(parseCsv(bytes, LoneComma::DecimalMark), input); });
    if (!decimal)
        throw Error(separated.error());
    return *decimal;
}

} // namespace

InputFileKind inputFileKindOf(const Path& file)
{
    const std::string extension = lowercaseExtension(file);
    for (const auto& [kind, list] : extensions) {
        if (std::ranges::count(split(list, ' '), extension) > 0)
            return kind;
    }
    return InputFileKind::Unknown;
}

ArrayFile readArrayFile(const Path& file, const TensorInfo& input, const std::vector<std::string>& names)
{
    const InputFileKind kind = inputFileKindOf(file);
    if (kind == InputFileKind::Npz)
        return {{arrayNamed(file, names)}};
    const std::string bytes = readFile(file);
    return naming(pathText(file), [&]() -> ArrayFile {
        switch (kind) {
        case InputFileKind::Npy: return {{parseNpy(bytes)}};
        case InputFileKind::OnnxTensor: return {{parseOnnxTensor(bytes).value}};
        case InputFileKind::Raw: return readRaw(bytes, input);
        case InputFileKind::Csv: return readCsv(bytes, input);
        default: fail("not a kind of input that is known: .npy, .npz, .pb, .bin, .csv, a picture or a folder of them");
        }
    });
}

} // namespace layerscope
