#pragma once

#include "model/graph/model_file.h"

namespace layerscope::tfl {

/// Adds the zip archive of labels and other files that ends `source`, if there is one, to the end of `written`.
void appendPackedFiles(const ModelFile& source, std::string& written);

} // namespace layerscope::tfl
