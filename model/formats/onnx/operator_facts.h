#pragma once

#include "model/graph/model.h"

namespace layerscope::onnx {

void describeOperator(const Graph& graph, const Node& node, OpFacts& facts);

/// Whether the node's operator has such an attribute. `value` is its text, and may be empty.
bool takesAttribute(const Node& node, std::string_view name, std::string_view value = {});

/// For `Node::notUnderstood`. `attributes` names all that the file gives the node, also those that hold graphs.
std::string whatIsNotUnderstood(const Node& node, const std::vector<std::string_view>& attributes);

} // namespace layerscope::onnx
