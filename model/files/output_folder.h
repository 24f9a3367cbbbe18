#pragma once

#include "model/base/files.h"
#include "model/base/json.h"

#include <map>

namespace layerscope {

/// A folder of files with a JSON index that names them, such as a trace. Writing it again replaces what the last
/// time left, as a whole, and leaves all other files alone.
class OutputFolder {
public:
    /// `pattern` is a regular expression for the names that may be written. Throws if the folder cannot be written, or
    /// holds such a file that is an input or that Layerscope did not make. It changes nothing yet.
    OutputFolder(Path folder, std::string indexName, const std::string& pattern);

    /// Makes the folder and removes the earlier files. Until `finish`, the index says that it is unfinished.
    void begin() const;
    void write(const std::string& name, std::string_view bytes) const;
    /// The index must name every file that was written.
    void finish(const Json& index) const;

private:
    Path m_folder;
    std::string m_indexName;
    /// With their modes, which those that are written again keep.
    std::map<Path, std::filesystem::perms> m_earlier;
};

/// Whether this is the index of a folder whose writing was interrupted.
bool isUnfinished(const Json& index);

} // namespace layerscope
