#include "model/formats/executorch/data_files.h"

#include "model/base/external_data.h"
#include "model/base/text.h"

#include <data_file_generated.h>

#include <filesystem>
#include <iterator>
#include <memory>

namespace layerscope::pte {
namespace {

std::set<Path> namesBeside(const Path& program)
{
    const Path namesake = Path(program).replace_extension(".ptd");
    if (exists(namesake))
        return {namesake.filename()};
    std::set<Path> names;
    for (const auto& entry : std::filesystem::directory_iterator(absolute(program).parent_path())) {
        if (entry.path().extension() == ".ptd")
            names.insert(entry.path().filename());
    }
    return names;
}

void addEntries(const Path& path, std::multimap<std::string, StoredBytes>& index)
{
    const StoredBytes file = StoredBytes::wholeOf(std::make_shared<const ModelFile>(path, 0));
    require(file.hasAt(4, "FT01FH01"), "it is no ExecuTorch data file of version FT01");
    // After the header's length: the offset and size of the FlatBuffer's body, and the offset of the segments.
    const std::uint64_t end = file.numberAt<std::uint64_t>(16) + file.numberAt<std::uint64_t>(24);
    const VerifiedBuffer buffer(file.part(0, end), data::VerifyContentsBuffer, "an ExecuTorch data file");
    const StoredBytes segments = file.from(file.numberAt<std::uint64_t>(32));
    const auto& contents = buffer.root<data::Contents>();
    for (const data::NamedSegment* named : tablesOf(contents.named_segments())) {
        const data::Segment& segment = entryOf(contents.segments(), named->segment(), "segment");
        index.emplace(textOf(named->key()), segments.part(segment.offset(), segment.size()));
    }
}

} // namespace

DataFiles::Index DataFiles::readIndex() const
{
    Index index;
    for (const Path& name : namesBeside(m_program))
        naming(pathText(name), [&] { addEntries(externalDataPath(m_program, pathText(name)), index); });
    return index;
}

StoredBytes DataFiles::find(const std::string& key)
{
    if (!m_index)
        m_index = attempt([this] { return readIndex(); });
    if (!*m_index)
        throw Error(m_index->error());
    const auto [first, last] = (*m_index)->equal_range(key);
    require(first != last, "\"{}\" is kept in a .ptd file, and none beside the model has it", printable(key));
    require(std::next(first) == last, "several .ptd files beside the model have \"{}\"; name the right one {}",
            printable(key), pathText(m_program.filename().replace_extension(".ptd")));
    m_used.insert(first->second.file->path());
    return first->second;
}

} // namespace layerscope::pte
