#pragma once

#include "model/formats/executorch/stored_bytes.h"

#include <map>
#include <optional>
#include <set>

namespace layerscope::pte {

/// The .ptd files beside a program. A program does not name them: the one of its own name is taken if it exists, and
/// otherwise all of them are searched.
class DataFiles {
public:
    explicit DataFiles(Path program) : m_program(std::move(program)) {}

    /// Throws unless exactly one file has the key.
    StoredBytes find(const std::string& key);
    /// Those in which something was found.
    std::vector<Path> used() const { return {m_used.begin(), m_used.end()}; }

private:
    using Index = std::multimap<std::string, StoredBytes>;

    Index readIndex() const;

    Path m_program;
    std::optional<Result<Index>> m_index;
    std::set<Path> m_used;
};

} // namespace layerscope::pte
