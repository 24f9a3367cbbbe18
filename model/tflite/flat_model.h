#pragma once

#include "model/graph/model_file.h"

#include <schema_generated.h>

#include <string>
#include <vector>

namespace layerscope::tfl {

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

/// A FlatBuffer leaves out what is empty.
template <class T>
std::uint32_t countOf(const flatbuffers::Vector<T>* values)
{
    return values ? values->size() : 0;
}

template <class To, class From>
std::vector<To> listOf(const flatbuffers::Vector<From>* values)
{
    return values ? std::vector<To>(values->begin(), values->end()) : std::vector<To>();
}

template <class Table>
std::vector<const Table*> tablesOf(const flatbuffers::Vector<flatbuffers::Offset<Table>>* tables)
{
    return listOf<const Table*>(tables);
}

inline std::string textOf(const flatbuffers::String* text)
{
    return text ? text->str() : std::string();
}

} // namespace layerscope::tfl
