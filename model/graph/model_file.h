#pragma once

#include "model/base/files.h"
#include "model/tensor/tensor.h"

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace layerscope {

struct ByteRange {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
};

/// A model or a file of its weights. A small one is copied into memory. A large one is read piece by piece and never
/// mapped, so that a file which changes or shrinks gives an error. Any thread may read.
class ModelFile {
public:
    explicit ModelFile(Path path, std::int64_t largestInMemory = limits::modelBytesInMemory);
    /// For a model that exists only in memory; the path is just its name.
    ModelFile(Path path, std::string bytes);

    const Path& path() const { return m_path; }
    std::uint64_t size() const { return m_size; }
    /// Whatever is measured with this model was read after this moment.
    std::chrono::steady_clock::time_point openedAt() const { return m_openedAt; }
    /// The whole file, if it is in memory.
    const std::optional<std::string>& contents() const { return m_contents; }

    /// Throws if the file ends before the range does.
    void requireRange(ByteRange range) const;
    void readInto(std::uint64_t offset, std::span<std::byte> target) const;
    std::string read(ByteRange range) const;
    /// The range must hold exactly the packed elements of `spec`.
    Tensor readTensor(const TensorSpec& spec, ByteRange range) const;

private:
    std::chrono::steady_clock::time_point m_openedAt = std::chrono::steady_clock::now();
    Path m_path;
    std::uint64_t m_size = 0;
    std::filesystem::file_time_type m_written;
    std::optional<std::string> m_contents;
};

using ModelFilePtr = std::shared_ptr<const ModelFile>;

} // namespace layerscope
