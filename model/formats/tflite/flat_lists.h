#pragma once

#include <flatbuffers/flatbuffers.h>

#include <concepts>
#include <cstring>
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

/// The verifier lets through 64-bit lists that are aligned to 32 bits only.
template <std::same_as<std::int64_t> To>
std::vector<To> listOf(const flatbuffers::Vector<std::int64_t>* values)
{
    std::vector<To> longs(countOf(values));
    if (!longs.empty())
        std::memcpy(longs.data(), values->Data(), longs.size() * sizeof(std::int64_t));
    return longs;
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
