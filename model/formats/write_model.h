#pragma once

#include "model/graph/cut.h"

#include <string>

namespace layerscope {

/// A file in the model's own format that holds just the cut, with the subgraphs, functions and weights that it uses.
/// Its nodes, inputs and outputs are in the cut's order. The model must have been read from a file.
std::string writeModel(const Model& model, const Cut& cut, const Disguise& disguise = {});

/// The bytes of the whole model, with all its weights inside.
std::string writeModel(const Model& model);

/// Writes the whole model as it is in memory, with all else that its file held. Weights over `largestInside` in all go
/// to a second file, named as the model with ".data" added, in formats that allow one.
void saveModel(const Model& model, const Path& path, std::int64_t largestInside = std::int64_t{1900} << 20);

/// Replaces weights by seeded noise with the same mean, deviation and range, and names by numbers. Shapes, axes,
/// indices, scales, zero points and single numbers stay, since the model would not run, or not alike, without them.
Disguise scrambling(const ModelPtr& model);

} // namespace layerscope
