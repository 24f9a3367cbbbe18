#pragma once

#include "engine/operators/operator.h"

namespace layerscope {

/// Float16 or bfloat16, which most operators see widened; see `Halves`.
bool isHalf(ElementType type);

/// Sorted by format, then name. Control flow and variables are not here: the runtime carries them out.
const std::vector<OpDefinition>& allOperators();

/// Null if there is none.
const OpDefinition* findOperator(Format format, const Node& node);

struct PreparedNode {
    Kernel kernel;
    /// The inputs whose values the kernel was made from.
    std::vector<std::size_t> valuesUsed;
};

/// Throws if the node has an attribute, an option or a version whose meaning is not known.
void requireUnderstood(const Node& node);

/// Checks the node against its definition and prepares it. Throws without naming the node.
PreparedNode prepareNode(const Model& model, NodeId id, std::span<const Operand> operands);

} // namespace layerscope
