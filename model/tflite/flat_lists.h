#pragma once

#include <flatbuffers/flatbuffers.h>

#include <string>
#include <vector>

namespace layerscope::tfl {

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
