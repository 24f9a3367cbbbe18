#pragma once

#include "model/graph/model.h"

namespace layerscope::onnx {

/// Both are as `ModelFormat` describes them.
Tensor unpackWeights(const Graph& graph, const Node& node);
void usePlainWeights(Node& node);

} // namespace layerscope::onnx
