#pragma once

#include "engine/kernels/fixed_point.h"
#include "engine/operators/operator.h"

#include <initializer_list>
#include <limits>

namespace layerscope {

/// `role` names the tensor in the message: "the input", "the weights".
void requireRank(const TensorSpec& tensor, std::size_t rank, std::string_view role);
void requireType(const TensorSpec& tensor, std::initializer_list<ElementType> allowed, std::string_view role);

/// One scale and zero point.
struct Affine {
    float scale = 1;
    std::int32_t zeroPoint = 0;
};

/// Throws unless the tensor has one finite, positive scale, and a zero point within its type.
Affine affineOf(const TensorSpec& tensor, std::string_view role);

/// An output with the type and quantization that a TFLite file declares.
TensorSpec declaredSpec(const NodeView& node, Shape shape, std::size_t position = 0);

/// The real limits of an activation.
struct FloatRange {
    float lowest = -std::numeric_limits<float>::infinity();
    float highest = std::numeric_limits<float>::infinity();
};

/// Of TFLite's `fused_activation_function`; unlimited if the node has none.
FloatRange fusedActivation(const NodeView& node);

/// The codes of a quantized output that an activation leaves.
OutputRange outputRange(const TensorSpec& output, FloatRange activation = {});

} // namespace layerscope
