#pragma once

#include "model/graph/model.h"

namespace layerscope {

/// A user's array as a value for this tensor: one of its own type is taken as it is, and floats are quantized.
/// The shape must be that of `current`, or else the model's. Throws with both shapes or types if it does not fit.
Tensor fittedTo(const Model& model, TensorId id, const Tensor& array, const Tensor& current = {});

/// The tensor with one element set to a real value, as near as its type allows.
Tensor withElement(const Tensor& tensor, std::int64_t element, double real);

/// The tensor with every element of one channel at the real value 0.
Tensor withChannelZeroed(const Tensor& tensor, std::size_t axis, std::int64_t channel);

} // namespace layerscope
