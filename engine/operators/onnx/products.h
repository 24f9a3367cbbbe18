#pragma once

#include "engine/operators/shared/product.h"

namespace layerscope {

/// The geometry of Conv and its relatives. The output has the input's type.
Product onnxConvolution(const NodeView& node, std::size_t weightPosition);

/// The integer product with which QAttention makes its queries, keys and values.
Product quantizedProjection(const NodeView& node);

} // namespace layerscope
