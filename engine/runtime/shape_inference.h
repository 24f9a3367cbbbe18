#pragma once

#include "model/graph/model.h"

#include <map>

namespace layerscope {

/// Fills in each tensor's type and shape wherever they can be known without running the model. `given` has shapes for
/// graph inputs, in place of the declared ones. A size that depends on an open dimension or on data stays open.
void inferShapes(Model& model, const std::map<TensorId, Shape>& given = {});

/// After `inferShapes`: sets each input's `runnableShape`, if the graph's nodes refuse a size of 1 for what is still
/// open and accept another.
void findRunnableShapes(Model& model, int graph, const std::map<TensorId, Shape>& given = {});

} // namespace layerscope
