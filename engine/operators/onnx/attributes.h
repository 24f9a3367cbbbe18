#pragma once

#include "engine/kernels/elementwise/tensor_math.h"
#include "engine/kernels/window.h"
#include "engine/operators/shared/operator.h"

/// Attributes that many of ONNX's operators have.
namespace layerscope {

/// The type that an attribute names by its number.
ElementType typeAttribute(const NodeView& node, std::string_view attribute, ElementType fallback);

/// The rows that a softmax works along: one axis, or before opset 13 all axes from it on.
RowLayout softmaxRows(const NodeView& node, std::int64_t opset);

/// From strides, dilations and padding. `image` and `kernel` are sizes along the axes that the window slides on.
Window onnxWindow(const NodeView& node, const Shape& image, const Shape& kernel);
Window onnxTransposedWindow(const NodeView& node, const Shape& image, const Shape& kernel);

} // namespace layerscope
