#include "model/formats/onnx/proto_model.h"

#include "model/base/error.h"
#include "model/base/external_data.h"
#include "model/base/text.h"
#include "model/formats/onnx/read_onnx.h"
#include "model/graph/node_limit.h"
#include "model/tensor/convert.h"
#include "model/tensor/packed.h"

#include <algorithm>

namespace layerscope {
namespace onnx {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

constexpr std::string_view damaged = "an ONNX model that is truncated or damaged";

// In the order of ONNX's numbers.
constexpr ElementType dataTypes[] = {
    ElementType::Unknown,        ElementType::Float32,      ElementType::UInt8,          ElementType::Int8,
    ElementType::UInt16,         ElementType::Int16,        ElementType::Int32,          ElementType::Int64,
    ElementType::String,         ElementType::Bool,         ElementType::Float16,        ElementType::Float64,
    ElementType::UInt32,         ElementType::UInt64,       ElementType::Complex64,      ElementType::Complex128,
    ElementType::BFloat16,       ElementType::Float8E4M3FN, ElementType::Float8E4M3FNUZ, ElementType::Float8E5M2,
    ElementType::Float8E5M2FNUZ, ElementType::UInt4,        ElementType::Int4,           ElementType::Float4E2M1,
    ElementType::Float8E8M0,     ElementType::UInt2,        ElementType::Int2,           ElementType::Float6E2M3,
    ElementType::Float6E3M2};

enum WireType : std::uint8_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };

struct WireField {
    std::uint32_t tag = 0;
    ByteRange whole;
    /// Of a delimited field.
    ByteRange payload;
};

constexpr std::uint32_t tagOf(int field, WireType type)
{
    return field << 3 | type;
}

WireField readField(const ModelFile& file, std::uint64_t position, std::uint64_t end)
{
    constexpr std::uint64_t longestHeader = 15;
    const std::string header = file.read({position, std::min(longestHeader, end - position)});
    CodedInputStream stream(reinterpret_cast<const std::uint8_t*>(header.data()), static_cast<int>(header.size()));
    const std::uint32_t tag = stream.ReadTag();
    const std::uint32_t type = tag & 7;
    std::uint64_t number = 0;
    const bool isWhole =
        type == Fixed64 || type == Fixed32 || ((type == Varint || type == Delimited) && stream.ReadVarint64(&number));
    const std::uint64_t start = position + stream.CurrentPosition();
    const std::uint64_t size = type == Delimited ? number : type == Fixed64 ? 8 : type == Fixed32 ? 4 : 0;
    require(tag >= 8 && isWhole, "{}: there is no valid field at byte {}", damaged, position);
    require(size <= end - start, "{}: the field at byte {} needs {} bytes, but {} are left", damaged, position, size,
            end - start);
    return {tag, {position, start + size - position}, {start, size}};
}

void appendVarints(std::string& bytes, std::initializer_list<std::uint64_t> numbers)
{
    for (const std::uint64_t number : numbers) {
        std::uint8_t encoded[10];
        bytes.append(encoded, CodedOutputStream::WriteVarint64ToArray(number, encoded));
    }
}

/// A message's bytes, with each large `raw_data` at the end of `path` replaced by a note of where it is.
std::string withoutWeights(const ModelFile& file, ByteRange message, std::span<const int> path)
{
    constexpr std::uint64_t smallestWorthSkipping = 1024;
    const std::uint64_t end = message.offset + message.size;
    std::string bytes;
    std::uint64_t copied = message.offset;
    std::size_t nodes = 0;
    for (std::uint64_t position = message.offset; position < end;) {
        const WireField field = readField(file, position, end);
        position += field.whole.size;
        // Counted here, as parsing too many would exhaust the memory first.
        if (path.front() == GraphProto::kInitializerFieldNumber &&
            field.tag == tagOf(GraphProto::kNodeFieldNumber, Delimited))
            requireWithinNodeLimit(++nodes);
        if (field.tag != tagOf(path.front(), Delimited) || field.payload.size < smallestWorthSkipping)
            continue;
        bytes += file.read({copied, field.whole.offset - copied});
        copied = position;
        if (path.size() == 1) {
            appendVarints(bytes, {tagOf(TensorProto::kUnreadOffsetFieldNumber, Varint), field.payload.offset,
                                  tagOf(TensorProto::kUnreadSizeFieldNumber, Varint), field.payload.size});
        } else {
            const std::string inner = withoutWeights(file, field.payload, path.subspan(1));
            appendVarints(bytes, {field.tag, inner.size()});
            bytes += inner;
        }
    }
    return bytes + file.read({copied, end - copied});
}

bool parse(std::string_view bytes, google::protobuf::MessageLite& message)
{
    require(std::in_range<int>(bytes.size()), "a Protobuf message cannot exceed 2 GiB");
    CodedInputStream stream(reinterpret_cast<const std::uint8_t*>(bytes.data()), static_cast<int>(bytes.size()));
    // A nested graph is three messages deep.
    stream.SetRecursionLimit(3 * (limits::graphNesting + 4));
    return message.ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage();
}

TensorSpec specOf(const TensorProto& tensor)
{
    return {elementTypeOfOnnx(tensor.data_type()), {tensor.dims().begin(), tensor.dims().end()}};
}

/// The low `size` bytes of each number.
template <class T>
std::string lowBytes(const google::protobuf::RepeatedField<T>& numbers, std::size_t size = sizeof(T))
{
    std::string bytes;
    for (const T& number : numbers)
        bytes.append(reinterpret_cast<const char*>(&number), std::min(size, sizeof(T)));
    return bytes;
}

std::string typedBytes(const TensorProto& tensor, ElementType type)
{
    switch (type) {
    case ElementType::Float32:
    case ElementType::Complex64: return lowBytes(tensor.float_data());
    case ElementType::Float64:
    case ElementType::Complex128: return lowBytes(tensor.double_data());
    case ElementType::Int64: return lowBytes(tensor.int64_data());
    case ElementType::UInt32:
    case ElementType::UInt64: return lowBytes(tensor.uint64_data(), sizeOf(type));
    default: return lowBytes(tensor.int32_data(), sizeOf(type));
    }
}

Tensor decodeInline(const TensorProto& tensor)
{
    const TensorSpec spec = specOf(tensor);
    if (!tensor.raw_data().empty())
        return fromPackedBytes(spec, tensor.raw_data());
    // Of the types narrower than a byte, only those of 6 bits are not packed in a list of numbers.
    const std::string bytes = typedBytes(tensor, spec.type);
    return bitsOf(spec.type) == 6 ? Tensor::copyOf(spec, std::as_bytes(std::span(bytes)))
                                  : fromPackedBytes(spec, bytes);
}

std::string externalEntry(const TensorProto& tensor, std::string_view key)
{
    const auto found = std::ranges::find(tensor.external_data(), key, &EntryProto::key);
    return found == tensor.external_data().end() ? "" : found->value();
}

std::uint64_t externalNumber(const TensorProto& tensor, std::string_view key, std::int64_t fallback)
{
    const std::string text = externalEntry(tensor, key);
    const std::int64_t number = text.empty() ? fallback : parseInteger(text).value_or(-1);
    require(number >= 0, "the {} of its external data is \"{}\", expected a number", key, printable(text));
    return number;
}

} // namespace

ProtoModel::ProtoModel(ModelFilePtr file) : m_file(std::move(file))
{
    constexpr int pathToWeights[] = {ModelProto::kGraphFieldNumber, GraphProto::kInitializerFieldNumber,
                                     TensorProto::kRawDataFieldNumber};
    require(parse(withoutWeights(*m_file, {0, m_file->size()}, pathToWeights), m_root),
            "{}, or whose graphs nest more than {} deep", damaged, limits::graphNesting);
    require(m_root.has_graph(), "{}: it has no graph", damaged);
    for (const FunctionProto& function : m_root.functions())
        m_functions[{domainOf(function.domain()), function.name(), function.overload()}] = &function;
}

const FunctionProto* ProtoModel::functionCalledBy(const NodeProto& node) const
{
    const auto found = m_functions.find({domainOf(node.domain()), node.op_type(), node.overload()});
    return found == m_functions.end() ? nullptr : found->second;
}

Tensor ProtoModel::decode(const TensorProto& tensor) const
{
    return naming(fmt::format("the constant \"{}\"", printable(tensor.name())), [&] {
        const TensorSpec spec = specOf(tensor);
        if (isExternal(tensor)) {
            const ByteRange range{externalNumber(tensor, "offset", 0),
                                  externalNumber(tensor, "length", packedSizeOf(spec))};
            const ModelFilePtr file = externalFileOf(tensor);
            naming(pathText(file->path()), [&] { file->requireRange(range); });
            return file->readTensor(spec, range);
        }
        if (tensor.has_unread_size())
            return m_file->readTensor(spec, {tensor.unread_offset(), tensor.unread_size()});
        return decodeInline(tensor);
    });
}

Tensor ProtoModel::decode(const SparseTensorProto& tensor) const
{
    const Tensor values = decode(tensor.values());
    const Tensor indexTensor = decode(tensor.indices());
    const std::vector<std::int64_t> indices = toIntegers(indexTensor);
    Tensor dense = Tensor::zeros({values.type(), {tensor.dims().begin(), tensor.dims().end()}});
    // An index is either one row-major position or a coordinate for each dimension.
    const Shape extents = indexTensor.rank() == 1 ? Shape{dense.count()} : dense.shape();
    require(indices.size() == values.count() * extents.size(), "a sparse constant has {} values but {} indices",
            values.count(), indices.size());

    const std::size_t size = sizeOf(values.type());
    auto index = indices.begin();
    for (std::int64_t value = 0; value < values.count(); ++value) {
        std::int64_t position = 0;
        for (const std::int64_t extent : extents) {
            require(*index >= 0 && *index < extent, "a sparse index is {}, expected below {}", *index, extent);
            position = position * extent + *index++;
        }
        std::copy_n(&values.bytes()[value * size], size, &dense.writableBytes()[position * size]);
    }
    return dense;
}

ModelFilePtr ProtoModel::externalFileOf(const TensorProto& tensor) const
{
    const std::string location = externalEntry(tensor, "location");
    const std::scoped_lock lock(m_mutex);
    ModelFilePtr& file = m_externalFiles[location];
    if (!file)
        file = std::make_shared<const ModelFile>(externalDataPath(m_file->path(), location), 0);
    return file;
}

} // namespace onnx

NamedTensor parseOnnxTensor(std::string_view bytes)
{
    onnx::TensorProto tensor;
    require(onnx::parse(bytes, tensor) && tensor.has_data_type(), "not an ONNX tensor (TensorProto), or a damaged one");
    require(!onnx::isExternal(tensor), "its values are kept in another file");
    return {tensor.name(), onnx::decodeInline(tensor)};
}

ElementType elementTypeOfOnnx(std::int64_t dataType)
{
    return dataType >= 0 && dataType < std::ssize(onnx::dataTypes) ? onnx::dataTypes[dataType] : ElementType::Unknown;
}

int onnxDataTypeOf(ElementType type)
{
    const auto* found = std::ranges::find(onnx::dataTypes, type);
    return found == std::end(onnx::dataTypes) ? 0 : static_cast<int>(found - onnx::dataTypes);
}

} // namespace layerscope
