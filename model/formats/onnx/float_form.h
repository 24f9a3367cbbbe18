#pragma once

#include "model/graph/model.h"

namespace layerscope::onnx {

/// See `ModelFormat::useFloatForm`.
void useFloatForm(const Graph& graph, Node& node);

} // namespace layerscope::onnx
