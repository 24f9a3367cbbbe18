#pragma once

#include "model/formats/executorch/data_files.h"

#include <program_generated.h>

namespace layerscope::pte {

/// A verified program, and the places of the bytes that it refers to.
class FlatProgram {
public:
    explicit FlatProgram(const ModelFilePtr& file);

    const flat::Program& root() const { return m_buffer.root<flat::Program>(); }

    StoredBytes payloadOf(const flat::Delegate& delegate) const;
    /// Of a tensor that `hasStoredValues`. The stretch may go on after them.
    StoredBytes valuesOf(const flat::TensorValue& tensor);
    /// In the program, or else in a data file.
    StoredBytes named(const std::string& key);
    const DataFiles& dataFiles() const { return m_dataFiles; }

private:
    StoredBytes segment(std::uint32_t index) const;

    VerifiedBuffer m_buffer;
    std::vector<StoredBytes> m_segments;
    std::map<std::string, std::uint32_t> m_namedSegments;
    DataFiles m_dataFiles;
};

bool hasStoredValues(const flat::TensorValue& tensor);

} // namespace layerscope::pte
