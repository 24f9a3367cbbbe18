#pragma once

#include "model/tensor/convert.h"

namespace layerscope {

/// As `convert`, bit for bit, on vectors for the pairs of types that whole activations are cast between.
Tensor convertQuickly(const Tensor& tensor, ElementType type, Overflow overflow = Overflow::Saturate);

} // namespace layerscope
