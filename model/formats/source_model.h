#pragma once

#include "model/graph/model.h"

#include <string>
#include <string_view>

namespace layerscope {

/// A model as firmware holds it: an array in C or C++ source.
struct SourceModel {
    std::string array;
    std::string bytes;
    /// How many more of the file's arrays hold models.
    int others = 0;
};

/// Whether a file of this name and start is such source, whatever it defines.
bool isSourceText(const Path& path, std::string_view start);

/// Whether this start of source defines an array that starts as a model does.
bool startsModelArray(std::string_view start);

/// The first array that holds a model. Throws, with the line, if there is none or it is broken.
SourceModel modelInSource(const Path& path, std::string_view source);

/// The name of the property that tells which array a model was read from.
inline constexpr std::string_view arrayProperty = "C array";

/// What a file of this name must hold: source if it is a C or C++ file, and else the bytes themselves. The array keeps
/// the name that it had in the `original`, so that the file can take that one's place.
std::string modelFileContents(const Path& path, std::string bytes, const Model& original);

} // namespace layerscope
