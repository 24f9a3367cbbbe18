#pragma once

#include "model/graph/model.h"

#include <string>
#include <vector>

namespace layerscope {

/// For each tensor of a graph, its shape in the names that the model gives its dimensions: "batch×sequence×384". A size
/// may also be "12·batch", "height/2" or "(past+sequence)". Empty for a tensor with no such dimension.
std::vector<std::string> namedShapes(const Model& model, int graph);

} // namespace layerscope
