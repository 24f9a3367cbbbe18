#pragma once

#include "model/base/files.h"

#include <vector>

namespace layerscope {

/// The file itself, or the input files below a folder in the order of their names. Links are followed. A link to
/// nothing, or a folder that cannot be listed, is among the files, so that reading it says what is wrong.
std::vector<Path> inputFilesIn(const Path& fileOrFolder);

} // namespace layerscope
