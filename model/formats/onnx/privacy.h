#pragma once

#include <onnx.pb.h>

namespace layerscope::onnx {

/// Drops descriptions and metadata at every level, as exporters fill them with source paths.
void dropNotes(ModelProto& model);

/// Replaces every name by a number.
void replaceNames(ModelProto& model);

} // namespace layerscope::onnx
