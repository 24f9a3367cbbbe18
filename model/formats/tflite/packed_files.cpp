#include "model/formats/tflite/packed_files.h"

#include "model/base/error.h"

#include <algorithm>
#include <cstring>

namespace layerscope::tfl {
namespace {

/// Byte positions in the record that ends a zip archive, and in an entry of its directory.
enum Position : std::uint8_t {
    DirectorySize = 12,
    DirectoryOffset = 16,
    CommentSize = 20,
    EndSize = 22,
    NameSize = 28,
    ExtraSize = 30,
    RemarkSize = 32,
    FileOffset = 42,
    EntrySize = 46,
};

template <class T>
std::uint64_t numberAt(const std::string& bytes, std::size_t position)
{
    require(position + sizeof(T) <= bytes.size(), "its packed files are damaged");
    T number = 0;
    std::memcpy(&number, &bytes[position], sizeof number);
    return number;
}

} // namespace

// The archive is copied as it is. Its offsets count from the start of the whole file, so they move with it.
void appendPackedFiles(const ModelFile& source, std::string& written)
{
    const std::uint64_t tailSize = std::min<std::uint64_t>(source.size(), 0xFFFF + EndSize);
    const std::string tail = source.read({source.size() - tailSize, tailSize});
    const std::size_t end = tail.rfind("PK\5\6");
    if (end == std::string::npos || end + EndSize > tail.size() ||
        end + EndSize + numberAt<std::uint16_t>(tail, end + CommentSize) != tail.size())
        return;
    const std::uint64_t size = numberAt<std::uint32_t>(tail, end + DirectorySize);
    const std::uint64_t start = source.size() - (tail.size() - end) - size;
    std::string directory = source.read({start, source.size() - start});

    std::vector<std::size_t> offsets{size + DirectoryOffset};
    for (std::size_t entry = 0; entry < size;) {
        offsets.push_back(entry + FileOffset);
        entry += EntrySize + numberAt<std::uint16_t>(directory, entry + NameSize) +
                 numberAt<std::uint16_t>(directory, entry + ExtraSize) +
                 numberAt<std::uint16_t>(directory, entry + RemarkSize);
    }
    const auto offsetAt = [&](std::size_t position) { return numberAt<std::uint32_t>(directory, position); };
    const std::uint64_t first = offsetAt(std::ranges::min(offsets, {}, offsetAt));
    const std::uint64_t filesSize = offsetAt(offsets.front()) - first;
    for (const std::size_t position : offsets) {
        const auto moved = static_cast<std::uint32_t>(offsetAt(position) - first + written.size());
        std::memcpy(&directory[position], &moved, sizeof moved);
    }
    written += source.read({start - filesSize, filesSize}) + directory;
}

} // namespace layerscope::tfl
