#pragma once

#include "model/base/files.h"
#include "model/tensor/element_type.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace layerscope {

/// An array that C or C++ source defines: a list in braces, or string literals.
struct CArray {
    std::string name;
    /// Unknown for a type of the program's own. Plain `char` is UInt8.
    ElementType type = ElementType::Unknown;
    /// Where its definition starts, counted from 1.
    std::size_t line = 0;
    /// As declared, with -1 for a size that is left open or is not a known number.
    std::vector<std::int64_t> dimensions;
    /// As written, without nesting: 0xff is 255 whatever the type.
    std::vector<double> values;
    /// Why the values cannot be trusted, with the line and both counts: the array is cut off, holds something that is
    /// no number, or differs from its declared size or from a constant such as NAME_len. Empty for a sound one.
    std::string problem;

    /// One for each value. Throws the problem, or for a value that is no byte.
    std::string bytes() const;
};

/// By its extension: .c, .cc, .cpp, .h and the like.
bool isCSource(const Path& path);

/// Every array that the text defines, in order. It never throws for a broken one, which may not be the one that is
/// wanted. `header` is source in which sizes may be defined too.
std::vector<CArray> parseCArrays(std::string_view text, std::string_view header = {});

/// As `parseCArrays`, with the header of the same name beside the file, if there is one.
std::vector<CArray> parseCArraysOf(const Path& path, std::string_view text);

/// Source for a file of this name that defines the array, aligned to 16 bytes, and NAME_len. Without a name, it is the
/// file's.
std::string cArraySource(const Path& path, std::string_view bytes, std::string_view name = {});

} // namespace layerscope
