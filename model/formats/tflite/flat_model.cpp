#include "model/formats/tflite/flat_model.h"

#include "model/base/error.h"

#include <algorithm>
#include <cstdlib>

namespace layerscope::tfl {
namespace {

constexpr std::uint64_t largestFlatBuffer = FLATBUFFERS_MAX_BUFFER_SIZE - 1;

using enum ElementType;
// In the order of TensorType.
constexpr ElementType types[] = {Float32,   Float16, Int32,    UInt8,      Int64,  String,       Bool,      Int16,
                                 Complex64, Int8,    Float64,  Complex128, UInt64, Resource,     Variant,   UInt32,
                                 UInt16,    Int4,    BFloat16, Int2,       UInt4,  Float8E4M3FN, Float8E5M2};

/// Follows a FlatBuffer's offsets on disk, where its accessors cannot go.
struct DiskWalker {
    const ModelFile& file;

    template <class T>
    T at(std::uint64_t position) const
    {
        T value{};
        file.readInto(position, std::as_writable_bytes(std::span(&value, 1)));
        return value;
    }

    std::uint64_t follow(std::uint64_t position) const { return position + at<std::uint32_t>(position); }

    /// 0 if the table lacks the field.
    std::uint64_t field(std::uint64_t table, std::uint16_t slot) const
    {
        const std::uint64_t vtable = table - at<std::int32_t>(table);
        const std::uint16_t offset = slot < at<std::uint16_t>(vtable) ? at<std::uint16_t>(vtable + slot) : 0;
        return offset == 0 ? 0 : table + offset;
    }
};

/// In file order. The last one starts where the FlatBuffer ends at the latest.
std::vector<ByteRange> findWeights(const ModelFile& file)
{
    const DiskWalker walker{file};
    std::vector<ByteRange> weights;
    std::uint64_t end = std::min(file.size(), largestFlatBuffer);
    if (const std::uint64_t buffersField = walker.field(walker.follow(0), Model::VT_BUFFERS)) {
        const std::uint64_t buffers = walker.follow(buffersField);
        const std::uint64_t count = walker.at<std::uint32_t>(buffers);
        require(count <= 4 * limits::nodes, "the file is damaged: it claims {} buffers", count);
        for (std::uint64_t index = 0; index < count; ++index) {
            const std::uint64_t buffer = walker.follow(buffers + 4 + 4 * index);
            if (const std::uint64_t dataField = walker.field(buffer, Buffer::VT_DATA)) {
                const std::uint64_t data = walker.follow(dataField);
                weights.push_back({data + 4, walker.at<std::uint32_t>(data)});
            }
            const std::uint64_t offsetField = walker.field(buffer, Buffer::VT_OFFSET);
            if (const std::uint64_t offset = offsetField ? walker.at<std::uint64_t>(offsetField) : 0; offset > 1)
                end = std::min(end, offset);
        }
    }
    std::erase_if(weights, [end](ByteRange range) { return range.offset >= end; });
    std::ranges::sort(weights, {}, &ByteRange::offset);
    weights.push_back({end, 0});
    return weights;
}

/// The FlatBuffer with zeros in place of its weights. Zeroed pages that are never touched take no memory.
std::shared_ptr<std::byte> readAround(const ModelFile& file, const std::vector<ByteRange>& weights)
{
    std::shared_ptr<std::byte> skeleton(static_cast<std::byte*>(std::calloc(weights.back().offset, 1)),
                                        [](std::byte* bytes) { std::free(bytes); });
    require(skeleton != nullptr, "there is not enough memory to read it");
    std::uint64_t position = 0;
    for (const ByteRange range : weights) {
        if (range.offset > position)
            file.readInto(position, {skeleton.get() + position, range.offset - position});
        position = std::max(position, range.offset + range.size);
    }
    return skeleton;
}

} // namespace

ElementType elementTypeOf(TensorType type)
{
    const auto index = static_cast<std::uint8_t>(type);
    return index < std::size(types) ? types[index] : Unknown;
}

TensorType tensorTypeOf(ElementType type)
{
    const auto* found = std::ranges::find(types, type);
    require(found != std::end(types), "TFLite has no type {}", nameOf(type));
    return static_cast<TensorType>(found - types);
}

FlatModel::FlatModel(ModelFilePtr file) : m_file(std::move(file))
{
    std::uint64_t size = std::min(m_file->size(), largestFlatBuffer);
    if (m_file->contents()) {
        m_start = reinterpret_cast<const std::uint8_t*>(m_file->contents()->data());
    } else {
        const std::vector<ByteRange> weights = findWeights(*m_file);
        size = weights.back().offset;
        m_skeleton = readAround(*m_file, weights);
        m_start = reinterpret_cast<const std::uint8_t*>(m_skeleton.get());
    }

    constexpr int deepestTable = 64;
    const auto mostTables = static_cast<flatbuffers::uoffset_t>(size);
    flatbuffers::Verifier verifier(m_start, size, deepestTable, mostTables);
    require(size >= 12 && VerifyModelBuffer(verifier),
            "a TFLite model that is truncated or damaged: its FlatBuffer does not verify");
}

ByteRange FlatModel::rangeOfBuffer(std::uint32_t index) const
{
    const std::uint32_t count = countOf(root().buffers());
    if (index == 0 && count == 0)
        return {};
    require(index < count, "it names buffer {}, but there are {}", index, count);
    const Buffer& buffer = *root().buffers()->Get(index);
    return rangeOf(buffer.data(), {buffer.offset(), buffer.size()});
}

ByteRange FlatModel::rangeOfCustomOptions(const Operator& op) const
{
    return rangeOf(op.custom_options(), {op.large_custom_options_offset(), op.large_custom_options_size()});
}

ByteRange FlatModel::rangeOf(const flatbuffers::Vector<std::uint8_t>* inside, ByteRange after) const
{
    if (countOf(inside) > 0)
        return {static_cast<std::uint64_t>(inside->data() - m_start), inside->size()};
    if (after.offset <= 1)
        return {};
    m_file->requireRange(after);
    return after;
}

} // namespace layerscope::tfl
