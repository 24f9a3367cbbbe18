#pragma once

#include "engine/kernels/movement/boxes.h"
#include "engine/operators/shared/operator.h"

/// Operators that sort and choose.
namespace layerscope {

/// Of equal elements, the earlier comes first.
Kernel prepareTopK(const NodeView& node);

/// The distinct values, where each first occurs, which one each element is, and how often each occurs.
/// With an axis, whole slices are compared.
Tensors distinctValues(const NodeView& node, bool sorted);
Shape nonZeroElements(const Tensor& tensor);

/// A row for each element of the input that is not zero.
Tensor nonZeroCoordinates(const NodeView& node);

/// Rows of four numbers: two opposite corners, or a centre and a size.
std::vector<BoxCorners> boxesOf(const Tensor& rows, bool centred);
void requireOverlapLimit(double limit);

} // namespace layerscope
