#pragma once

#include "engine/input/input_kind.h"
#include "engine/input/token_inputs.h"

#include <mutex>

namespace layerscope {

/// Where one input's values come from: noise, a file, or the files of a folder.
class InputSource {
public:
    struct Entry {
        Path file;
        /// Counted from 1 in a file of several samples; else 0.
        std::size_t row = 0;
        /// Why the file cannot be used; empty if it can.
        std::string problem;
    };

    /// Tries every file. An empty path gives noise, which differs with the input's `position`.
    InputSource(Path path, InputSlot slot, std::size_t position);

    const Path& path() const { return m_path; }
    std::size_t count() const { return m_entries.size(); }
    /// A source of one sample gives it for every index.
    const Entry& at(std::size_t sample) const { return m_entries[count() == 1 ? 0 : sample]; }
    std::string nameOf(std::size_t sample) const;
    /// A line for each file that is passed over or holds NaN.
    const std::vector<std::string>& warnings() const { return m_warnings; }

    /// Any thread may call it. Noise takes the `sizes` of its symbolic dimensions.
    Tensor load(std::size_t sample, const NamedSizes& sizes, std::vector<std::string>& notes) const;
    /// Null unless the source is text.
    const EncodedLine* lineOf(std::size_t sample) const;

private:
    struct Tried {
        std::size_t samples = 1;
        std::string problem;
        std::string warning;
    };

    Tried tryFile(const Path& file) const;
    std::shared_ptr<const FileSamples> read(const Path& file) const;
    std::string nameOf(const Path& file) const;

    Path m_path;
    InputSlot m_slot;
    std::size_t m_position;
    std::vector<Entry> m_entries;
    std::vector<std::string> m_warnings;

    /// The last file that serves several samples. No other is kept, so that a large folder takes no memory.
    mutable std::pair<Path, std::shared_ptr<const FileSamples>> m_kept;
    mutable std::mutex m_mutex;
};

} // namespace layerscope
