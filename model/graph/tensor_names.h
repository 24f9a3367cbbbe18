#pragma once

#include "model/graph/model.h"

namespace layerscope {

/// A name or "#index" in the main graph, or "GRAPH:#index". Throws if there is no such tensor.
TensorId tensorNamed(const Model& model, std::string_view text);

/// The inverse: the name where that is enough, since it outlasts a reconversion.
std::string referenceTo(const Model& model, TensorId id);

} // namespace layerscope
