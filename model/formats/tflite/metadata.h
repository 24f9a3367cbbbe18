#pragma once

#include "model/graph/model.h"

#include <string>

namespace layerscope {

/// Adds what a TFLITE_METADATA buffer says to the model's properties and hints, with the labels from the zip archive
/// appended to `file`. Runtimes ignore metadata, so what is damaged is noted among the properties and never refused.
void readTfLiteMetadata(const std::string& buffer, const Path& file, Model& model);

} // namespace layerscope
