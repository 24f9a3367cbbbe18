#pragma once

#include "model/graph/model.h"

namespace layerscope::tfl {

/// Makes constants of the outputs of TFLite Micro's decoding nodes, so that compressed weights are seen as any others
/// are. They are decoded when they are first asked for.
void addDecodedWeights(Graph& graph);

} // namespace layerscope::tfl
