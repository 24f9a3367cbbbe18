#include "model/graph/model_file.h"

#include "model/base/error.h"
#include "model/tensor/packed.h"
#include "model/tensor/tensor_memory.h"

#include <fstream>

namespace layerscope {

ModelFile::ModelFile(Path path, std::int64_t largestInMemory)
    : m_path(std::move(path)), m_size(fileSize(m_path)), m_written(last_write_time(m_path))
{
    if (std::cmp_less_equal(m_size, std::min(largestInMemory, memoryBudgetBytes() / 16))) {
        m_contents = readFile(m_path);
        m_size = m_contents->size();
    }
}

ModelFile::ModelFile(Path path, std::string bytes)
    : m_path(std::move(path)), m_size(bytes.size()), m_contents(std::move(bytes))
{
}

void ModelFile::requireRange(ByteRange range) const
{
    require(range.offset <= m_size && range.size <= m_size - range.offset,
            "the file is truncated or damaged: {} bytes are expected at offset {}, but it ends at {}", range.size,
            range.offset, m_size);
}

void ModelFile::readInto(std::uint64_t offset, std::span<std::byte> target) const
{
    requireRange({offset, target.size()});
    auto* characters = reinterpret_cast<char*>(target.data());
    if (m_contents) {
        m_contents->copy(characters, target.size(), offset);
        return;
    }

    std::ifstream file(m_path, std::ios::binary);
    file.seekg(static_cast<std::streamoff>(offset));
    file.read(characters, std::ssize(target));
    std::error_code ignored;
    if (!file || file_size(m_path, ignored) != m_size || last_write_time(m_path, ignored) != m_written)
        fail("{} has changed or cannot be read since it was opened; open the model again", pathText(m_path));
}

std::string ModelFile::read(ByteRange range) const
{
    requireRange(range);
    std::string bytes(range.size, '\0');
    readInto(range.offset, std::as_writable_bytes(std::span(bytes)));
    return bytes;
}

Tensor ModelFile::readTensor(const TensorSpec& spec, ByteRange range) const
{
    requireRange(range);
    requirePackedSize(spec, static_cast<std::int64_t>(range.size));
    if (bitsOf(spec.type) < 8)
        return fromPackedBytes(spec, read(range));
    Tensor tensor = Tensor::uninitialized(spec);
    readInto(range.offset, tensor.writableBytes());
    return tensor;
}

} // namespace layerscope
