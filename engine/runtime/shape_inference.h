#pragma once

#include "model/graph/model.h"

#include <map>

namespace layerscope {

/// Fills in each tensor's type and shape wherever they can be known without running the model. `given` has shapes for
/// graph inputs, in place of the declared ones. A size that depends on an open dimension or on data stays open.
void inferShapes(Model& model, const std::map<TensorId, Shape>& given = {});

} // namespace layerscope
