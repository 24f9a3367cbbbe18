#pragma once

#include "engine/precision/edits.h"

/// From edits to a file that stock runtimes load.
namespace layerscope {

/// The model with the edits, and with the nodes and tensor indices that it had; `saveModel` writes it. A layer whose
/// tensors and weights keep their types is changed in place, and runs in its own integer kernel. Its bias follows its
/// new scales, and a weight scale grows where the bias would not fit. Any other changed layer is left emulated.
/// Without edits it is the model as it was. An edit of `Weights` may give codes, and a bias of any type or none.
ModelPtr shippedModel(const Edits& edits);

/// The model as a runtime gets it: written, read again from memory, and with its shapes inferred.
ModelPtr readBack(const Model& model);

} // namespace layerscope
