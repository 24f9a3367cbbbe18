#pragma once

#include "model/graph/model.h"

#include <optional>

namespace layerscope {

/// How a file holds an operand that does not depend on the inputs: as a constant, as codes that a node dequantizes,
/// or as floats that one node quantizes and another dequantizes.
struct StoredOperand {
    /// The tensor that has its type and scales.
    int tensor = noIndex;
    /// The node that reads the constant, and at which position.
    int reader = noIndex;
    std::size_t position = 0;
    /// Other nodes read what it is dequantized to, so it cannot change for one of them alone.
    bool isShared = false;
};

/// Nothing for an operand that is omitted or held in another way.
std::optional<StoredOperand> storedOperand(const Graph& graph, int node, std::size_t position);

/// With its quantization.
Tensor valueOf(const Graph& graph, const StoredOperand& operand);

/// Gives an operand that is not `isShared` this value and quantization. A constant that others read is left to them.
void replaceOperand(const ModelFormat& format, Graph& graph, const StoredOperand& operand, const Tensor& value);

/// The codes that a node's operand is dequantized from within the node's own layer, or else the operand itself.
int storedInput(const Graph& graph, int tensor);

} // namespace layerscope
