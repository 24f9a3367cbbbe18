#include "model/formats/executorch/stored_bytes.h"

#include "model/base/text.h"
#include "model/tensor/packed.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace layerscope::pte {

StoredBytes StoredBytes::part(std::uint64_t offset, std::uint64_t size) const
{
    require(offset <= range.size && size <= range.size - offset,
            "the file is truncated or damaged: it names {} bytes at offset {} of a stretch that has {}", size, offset,
            range.size);
    return {file, {range.offset + offset, size}};
}

StoredBytes StoredBytes::from(std::uint64_t offset) const
{
    return part(offset, range.size - std::min(offset, range.size));
}

bool StoredBytes::hasAt(std::uint64_t offset, std::string_view text) const
{
    return range.size >= offset + text.size() && part(offset, text.size()).read() == text;
}

Tensor StoredBytes::tensor(const TensorSpec& spec) const
{
    return file->readTensor(spec, part(0, packedSizeOf(spec)).range);
}

VerifiedBuffer::VerifiedBuffer(StoredBytes place, bool (*verify)(flatbuffers::Verifier&), std::string_view subject)
    : m_place(std::move(place))
{
    // Shorter text would lie inside the string object, and none is a FlatBuffer with anything in it.
    constexpr std::uint64_t smallest = 16;
    constexpr int deepestTable = 64;
    const std::uint64_t size = m_place.range.size;
    require(size >= smallest && size < FLATBUFFERS_MAX_BUFFER_SIZE,
            "{} that is truncated or damaged: its FlatBuffer has {} bytes", subject, size);
    m_bytes = m_place.read();
    flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(m_bytes.data()), size, deepestTable,
                                   static_cast<flatbuffers::uoffset_t>(size));
    require(verify(verifier), "{} that is truncated or damaged: its FlatBuffer does not verify", subject);
}

StoredBytes VerifiedBuffer::placeOf(const flatbuffers::Vector<std::uint8_t>* inside) const
{
    if (inside == nullptr)
        return m_place.part(0, 0);
    return m_place.part(reinterpret_cast<const char*>(inside->data()) - m_bytes.data(), inside->size());
}

Constant storedConstant(const std::string& name, Result<StoredBytes> place,
                        std::function<Tensor(const StoredBytes&)> decode)
{
    return Constant([name, place = std::move(place), decode = std::move(decode)] {
        return naming(fmt::format("the constant \"{}\"", printable(name)), [&] {
            if (!place)
                throw Error(place.error());
            return decode(*place);
        });
    });
}

} // namespace layerscope::pte
