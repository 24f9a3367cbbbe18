#pragma once

#include "model/graph/model.h"

#include <string_view>
#include <vector>

namespace layerscope::pte {

/// What an argument of a kernel becomes: an input, or else an attribute.
struct Parameter {
    /// A list of tensors fills the positions from this one on.
    std::size_t input = noInput;
    std::string_view name;
};

/// In the order of the call, without the tensors to write to. Empty for an operator that is not known.
std::vector<Parameter> parametersOf(std::string_view op);

/// See `ModelFormat::describe`.
void describeOperator(const Graph& graph, const Node& node, OpFacts& facts);

/// Gives the node's codes the constant scales that it is handed. What is malformed is left for the run to report.
void attachScales(Graph& graph, const Node& node);

/// What a node that is handed them makes of its scales and zero points, of which the latter may have no value.
Quantization quantizationOf(const Node& node, const Shape& shape, const Tensor& scales, const Tensor& zeroPoints);

} // namespace layerscope::pte
