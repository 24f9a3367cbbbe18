#include "model/formats/executorch/flat_program.h"

namespace layerscope::pte {
namespace {

/// A program with segments has a header after its identifier: "eh00", the header's length, the FlatBuffer's size, and
/// the offset of the segments.
bool hasHeader(const StoredBytes& file)
{
    return file.hasAt(8, "eh00");
}

StoredBytes flatBufferOf(const StoredBytes& file)
{
    require(file.hasAt(4, "ET12"), "an ExecuTorch program of version {}, expected ET12", file.part(4, 4).read());
    return hasHeader(file) ? file.part(0, file.numberAt<std::uint64_t>(16)) : file;
}

bool isInDataFile(const flat::TensorValue& tensor)
{
    return tensor.origin() != nullptr && tensor.origin()->is_in_data_file();
}

} // namespace

FlatProgram::FlatProgram(const ModelFilePtr& file)
    : m_buffer(flatBufferOf(StoredBytes::wholeOf(file)), flat::VerifyProgramBuffer, "an ExecuTorch program"),
      m_dataFiles(file->path())
{
    const StoredBytes whole = StoredBytes::wholeOf(file);
    for (const flat::Segment* stored : tablesOf(root().segments())) {
        require(stored->size() == 0 || hasHeader(whole), "it has segments, but no header that says where they are");
        m_segments.push_back(
            stored->size() == 0 ? whole.part(0, 0)
                                : whole.from(whole.numberAt<std::uint64_t>(24)).part(stored->offset(), stored->size()));
    }
    for (const flat::NamedSegment* entry : tablesOf(root().named_segments()))
        m_namedSegments.emplace(textOf(entry->key()), entry->segment());
}

StoredBytes FlatProgram::segment(std::uint32_t index) const
{
    require(index < m_segments.size(), "it names segment {}, but there are {}", index, m_segments.size());
    return m_segments[index];
}

StoredBytes FlatProgram::payloadOf(const flat::Delegate& delegate) const
{
    const flat::PayloadPlace* place = delegate.payload();
    require(place != nullptr, "its delegate has no payload");
    return place->is_in_segment()
               ? segment(place->index())
               : m_buffer.placeOf(entryOf(root().inline_payloads(), place->index(), "payload").data());
}

StoredBytes FlatProgram::valuesOf(const flat::TensorValue& tensor)
{
    if (isInDataFile(tensor))
        return m_dataFiles.find(textOf(tensor.origin()->name()));
    const flat::SegmentParts* parts = root().constants();
    if (tensor.allocation() != nullptr) {
        const auto index = static_cast<std::int64_t>(tensor.origin() ? tensor.origin()->mutable_data_index() : 0);
        parts = &entryOf(root().mutable_data(), index, "segment of initial values");
    } else if (parts == nullptr || countOf(parts->offsets()) == 0) {
        return m_buffer.placeOf(entryOf(root().inline_constants(), tensor.data_index(), "constant").data());
    }
    return segment(parts->segment()).from(wideEntryOf(parts->offsets(), tensor.data_index(), "constant"));
}

StoredBytes FlatProgram::named(const std::string& key)
{
    const auto found = m_namedSegments.find(key);
    return found == m_namedSegments.end() ? m_dataFiles.find(key) : segment(found->second);
}

bool hasStoredValues(const flat::TensorValue& tensor)
{
    return tensor.data_index() > 0 || isInDataFile(tensor);
}

} // namespace layerscope::pte
