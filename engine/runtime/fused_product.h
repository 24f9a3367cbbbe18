#pragma once

#include "engine/runtime/executor.h"

#include <optional>

/// A runtime fuses a float product with the conversions around it, and then computes on the codes.
namespace layerscope {

struct Product;

/// What a float product's data and weights were dequantized from.
struct FusedCodes {
    Tensor data;
    Tensor weights;
};

/// Nothing unless the node is a product of 8-bit data and stored int8 weights, which runtimes fuse.
std::optional<FusedCodes> bytesOfProduct(const Graph& graph, const Node& node, std::span<const Tensor> operands);

/// Makes a float product an integer one with a float result, and puts the codes among its operands.
void fuseProduct(Product& product, Tensors& operands, const FusedCodes& codes);

/// The node's float results, from the sums of the codes. Throws if it is no plain product.
Tensors runFused(const Model& model, NodeId id, Tensors operands, const FusedCodes& codes,
                 const ExecutionOptions& options);

} // namespace layerscope
