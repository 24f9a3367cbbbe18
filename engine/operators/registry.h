#pragma once

#include "engine/operators/shared/operator.h"

#include <map>

namespace layerscope {

/// Float16 or bfloat16, which most operators see widened; see `Halves`.
bool isHalf(ElementType type);

using Operators = std::map<std::string_view, OpDefinition>;

const Operators& operatorsOf(const ModelFormat* format);
/// For a format that a program or a test has added to `modelFormats`. Call it before any model is run.
void setOperators(const ModelFormat* format, OpTable table);

/// Null if there is none.
const OpDefinition* findOperator(const ModelFormat* format, const Node& node);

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
