#pragma once

#include "engine/input/input_set.h"
#include "model/graph/model.h"

namespace layerscope {

/// "input "image" (int8 1×96×96×3)"
std::string inputLabel(const Graph& graph, int tensor);

/// The shape to make values up in: the best that is known, with 1 for each size that is still open.
Shape assumedShape(const TensorInfo& input);

/// An array's shape as the input takes it, with the axes of size 1 that may be left out. No value if it does not fit.
std::optional<Shape> fittedShape(const Shape& shape, const TensorInfo& input);

/// Checks an array against one of the graph's inputs, and appends it to the sample in both forms. An array of the
/// input's own type is taken as it is, floats are quantized or converted, and a batch dimension of 1 may be left out.
/// Throws, with both shapes or types, for any other.
void feedArray(Sample& sample, const Model& model, const Graph& graph, int tensor, const Tensor& array);

/// The same on every machine. Floats lie in [-1, 1), codes and bytes span their type, and other integers, which are
/// mostly indices, are 0 or 1.
Tensor noiseFor(const TensorInfo& input, std::uint32_t seed);

} // namespace layerscope
