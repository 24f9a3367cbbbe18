#pragma once

#include "model/base/files.h"

#include <map>
#include <memory>
#include <string>
#include <vector>

struct zip;

namespace layerscope {

struct ArchiveFile {
    /// Relative, with "/" between folders.
    std::string name;
    std::string bytes;
};

/// A zip archive, which may follow other data in its file. Errors name the file. For one thread at a time.
class ZipReader {
public:
    /// All reads together may unpack to `mostBytes`, whatever sizes the archive claims.
    explicit ZipReader(Path path, std::int64_t mostBytes = limits::wholeFileBytes);

    /// Of the files, in the archive's order. They are not checked: use `pathInside` before writing to one.
    const std::vector<std::string>& names() const { return m_names; }
    std::string read(const std::string& name);

private:
    Path m_path;
    std::shared_ptr<zip> m_archive;
    std::vector<std::string> m_names;
    std::map<std::string, std::uint64_t> m_indices;
    std::int64_t m_mostBytes;
    std::int64_t m_bytesRead = 0;
};

/// A deflated archive. The same files always give the same bytes.
std::string zipBytes(const std::vector<ArchiveFile>& files);

} // namespace layerscope
