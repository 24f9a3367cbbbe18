#pragma once

#include "engine/kernels/fixed_point.h"
#include "engine/operators/shared/operator.h"

#include <initializer_list>
#include <limits>

/// Checking a node's inputs, and reading its attributes and quantization. Every family uses these.
namespace layerscope {

/// `role` names the tensor or list in the message: "the input", "the weights".
void requireRank(const TensorSpec& tensor, std::size_t rank, std::string_view role);
void requireType(const TensorSpec& tensor, std::initializer_list<ElementType> allowed, std::string_view role);
void requireFloat(const TensorSpec& tensor, std::string_view role);
/// Throws unless `tensor` can be broadcast to `shape` without enlarging it.
void requireBroadcastsTo(const TensorSpec& tensor, const Shape& shape, std::string_view role);
void requireDimensions(const TensorSpec& tensor, const Shape& shape, std::string_view role);
void requireLeastRank(const TensorSpec& tensor, std::size_t rank, std::string_view role);
void requireLength(std::size_t length, std::size_t expected, std::string_view role);
void requireOneElement(const TensorSpec& tensor, ElementType type, std::string_view role);
void requireIndexType(const TensorSpec& tensor, std::string_view role);
/// An empty input can only give an empty output.
void requireSomethingToRead(const Shape& input, const Shape& output);

/// Many ONNX attributes became inputs in a later opset. Empty if the node has neither.
Shape inputOrAttribute(const NodeView& node, std::size_t position, std::string_view attribute);
/// The position of a text attribute's value among `choices`, of which the first is the default.
std::size_t choiceOf(const NodeView& node, std::string_view attribute, std::initializer_list<std::string_view> choices);

/// One scale and zero point.
struct Affine {
    float scale = 1;
    std::int32_t zeroPoint = 0;
};

/// Throws unless the tensor has one finite, positive scale, and a zero point within its type.
Affine affineOf(const TensorSpec& tensor, std::string_view role);

/// An output with the type and quantization that the file declares.
TensorSpec declaredSpec(const NodeView& node, Shape shape, std::size_t position = 0);

/// The real limits of an activation.
struct FloatRange {
    float lowest = -std::numeric_limits<float>::infinity();
    float highest = std::numeric_limits<float>::infinity();
};

/// Unlimited if the node has none.
FloatRange fusedActivation(const NodeView& node);

/// The codes of a quantized output that an activation leaves.
OutputRange outputRange(const TensorSpec& output, FloatRange activation = {});

} // namespace layerscope
