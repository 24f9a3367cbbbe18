#include "model/files/tensor_text.h"

#include "model/base/error.h"
#include "model/base/text.h"
#include "model/files/c_array.h"
#include "model/files/csv.h"
#include "model/tensor/convert.h"
#include "model/tensor/packed.h"
#include "model/text/hex_dump.h"
#include "model/text/log_lines.h"
#include "model/text/number_lists.h"
#include "model/text/serial_log.h"

#include <fmt/format.h>

#include <algorithm>

namespace layerscope {
namespace {

using Form = WrittenValues::Form;

WrittenValues valuesOfArray(const CArray& array)
{
    const std::int64_t count = std::ssize(array.values);
    const std::int64_t rows = array.dimensions.size() > 1 ? array.dimensions.front() : 0;
    Tensor values = Tensor::of(rows > 0 && count % rows == 0 ? Shape{rows, count / rows} : Shape{count}, array.values);
    // As the compiler does, so that 0xff in an array of int8_t is -1.
    if (array.type != ElementType::Unknown)
        values = convert(values, array.type);
    return {.name = array.name,
            .form = array.type == ElementType::Unknown ? Form::Numbers : Form::Typed,
            .values = values,
            .line = array.line,
            .description = fmt::format("the array \"{}\"", printable(array.name)),
            .problem = array.problem};
}

/// An array of bytes may be the memory of any type, as `xxd -i` writes it.
bool isMemory(const WrittenValues& written, const TensorInfo& tensor, std::int64_t count)
{
    const bool isOtherBytes = written.values.type() == ElementType::UInt8 && tensor.type != ElementType::UInt8;
    return written.form == Form::Bytes ||
           (isOtherBytes && (written.values.count() != count || tensor.type == ElementType::Int8));
}

Tensor fromMemory(const WrittenValues& written, const TensorInfo& tensor, const Shape& shape)
{
    const std::string bytes = packedBytes(written.values);
    for (const ElementType type : {tensor.type, tensor.quantization ? ElementType::Float32 : tensor.type}) {
        if (packedSizeOf({type, shape}) != std::ssize(bytes))
            continue;
        // printf widens a negative code to 0xffffff80, which as a float would be NaN.
        const Tensor widened = type == tensor.type
                                   ? Tensor()
                                   : convertExactly(fromPackedBytes({ElementType::Int32, shape}, bytes), tensor.type);
        const bool isZeros = bytes.find_first_not_of('\0') == std::string::npos;
        return widened && !isZeros ? widened : fromPackedBytes({type, shape}, bytes);
    }
    fail("line {}: {} has {} bytes, but \"{}\" takes {} as {} {}", written.line, written.description, bytes.size(),
         printable(tensor.name), packedSizeOf({tensor.type, shape}), nameOf(tensor.type), shapeText(shape));
}

} // namespace

TensorText parseTensorText(std::string_view bytes)
{
    const std::string text = withUnixLines(bytes);
    const std::vector<std::string> lines = bareLines(text);
    TensorText read;
    if (hasTensorLines(text)) {
        read.all = parseSerialLog(lines, read.notes);
        return read;
    }
    for (const CArray& array : parseCArrays(text))
        read.all.push_back(valuesOfArray(array));
    if (!read.all.empty())
        return read;
    if (std::optional<WrittenValues> dump = parseHexDump(lines))
        return {{std::move(*dump)}};
    return {parseNumberLists(lines), true};
}

bool mayHoldTensorText(const Path& file)
{
    const std::string extension = lowercaseExtension(file);
    return isCSource(file) || extension == ".hex" || extension == ".log" || extension == ".txt";
}

std::int64_t elementsGiven(const WrittenValues& written, const TensorInfo& tensor)
{
    const std::int64_t count = written.values.count();
    return written.form == Form::Bytes ? count * 8 / std::max(bitsOf(tensor.type), 1) : count;
}

Tensor valuesFor(const WrittenValues& written, const TensorInfo& tensor, const Shape& shape)
{
    require(written.problem.empty(), "{}", written.problem);
    if (isMemory(written, tensor, elementCount(shape)))
        return fromMemory(written, tensor, shape);
    const Tensor& values = written.values;
    require(values.count() == elementCount(shape), "line {}: {} has {}, but \"{}\" of shape {} takes {}", written.line,
            written.description, plural(values.count(), "value"), printable(tensor.name), shapeText(shape),
            elementCount(shape));
    Shape turned(shape.rbegin(), shape.rend());
    std::erase(turned, 1);
    require(turned.size() != 2 || turned[0] == turned[1] || values.shape() != turned,
            "line {}: {} is a table of {}, but \"{}\" has the shape {}", written.line, written.description,
            shapeText(values.shape()), printable(tensor.name), shapeText(shape));

    const bool mayBeCodes = isInteger(values.type()) || written.form == Form::Numbers;
    const Tensor codes = mayBeCodes && !isFloat(tensor.type) ? convertExactly(values, tensor.type) : Tensor();
    const bool areReals = isFloat(tensor.type) || isFloat(values.type());
    return (codes ? codes : areReals ? convert(values, ElementType::Float32) : values).reshaped(shape);
}

} // namespace layerscope
