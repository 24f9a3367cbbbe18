#pragma once

#include "engine/precision/edits.h"

namespace layerscope {

/// The model with the edits made. Nodes and tensors keep the indices of the file; weights that cannot take the place
/// of their originals are added after them.
ModelPtr editedModel(const Edits& edits);

} // namespace layerscope
