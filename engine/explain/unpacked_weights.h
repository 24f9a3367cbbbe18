#pragma once

#include "model/graph/model.h"

namespace layerscope {

/// The node that reads this tensor as weights of a few bits that are packed in blocks, or `noIndex`.
int readerOfPacked(const Graph& graph, int tensor);

/// Those weights, as inputs × outputs for a product: codes with the scales of their blocks, or real values where the
/// codes are no steps of a scale. No value for another tensor, nor if the file does not hold all that it takes.
Tensor unpackedWeights(const Model& model, TensorId id);

} // namespace layerscope
