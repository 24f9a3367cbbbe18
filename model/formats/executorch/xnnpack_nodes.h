#pragma once

#include "model/graph/model.h"

#include <xnnpack_graph_generated.h>

namespace layerscope::pte {

/// Its inputs and outputs are still the ids of the payload's values. Its attributes are named as PyTorch's are.
Node nodeOf(const xnn::Step& step);

} // namespace layerscope::pte
