#pragma once

#include "model/formats/tflite/flat_lists.h"
#include "model/graph/model_file.h"

#include <schema_generated.h>

namespace layerscope::tfl {

/// Unknown for a type that is newer than the schema.
ElementType elementTypeOf(TensorType type);
/// Throws for a type that TFLite lacks.
TensorType tensorTypeOf(ElementType type);

/// A file's verified FlatBuffer. Weights may be absent from it: find them with `rangeOf` and read them from the file.
class FlatModel {
public:
    explicit FlatModel(ModelFilePtr file);

    const Model& root() const { return *GetModel(m_start); }
    const ModelFile& file() const { return *m_file; }

    /// Where in the file these are. Throws for a buffer that does not exist or lies past the end.
    ByteRange rangeOfBuffer(std::uint32_t index) const;
    ByteRange rangeOfCustomOptions(const Operator& op) const;

private:
    ByteRange rangeOf(const flatbuffers::Vector<std::uint8_t>* inside, ByteRange after) const;

    ModelFilePtr m_file;
    std::shared_ptr<std::byte> m_skeleton;
    const std::uint8_t* m_start = nullptr;
};

} // namespace layerscope::tfl
