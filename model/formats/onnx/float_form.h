#pragma once

#include "model/graph/model.h"

namespace layerscope::onnx {

/// From this opset on, Gemm takes a batch of matrices.
inline constexpr int floatFormOpset = 29;

/// See `ModelFormat::useFloatForm`.
void useFloatForm(const Graph& graph, Node& node);

} // namespace layerscope::onnx
