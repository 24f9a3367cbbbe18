#pragma once

#include "engine/runtime/storage.h"

/// What it takes to run the nodes that have a `Node::emulation`.
namespace layerscope {

struct BodyRun;

/// Makes it a float32 tensor. A constant is dequantized when it is first asked for.
void widen(TensorInfo& tensor);

/// The same nodes between float32 tensors, for an emulated one to be prepared from.
Model withFloatTensors(Model model);

/// Codes and small floats as float32, and any other tensor as it is.
Tensor widened(const Tensor& value);

/// Float32 data as a product that quantizes it while it runs would see it.
Tensor roundedInRun(const Tensor& data, const Node& product, const ModelFormat& format);

/// With the declared quantization attached, if the value has the declared type.
Tensor asDeclared(const Tensor& value, const TensorInfo& declared);

/// An emulated node's result as its tensor holds it.
Tensor roundedTo(const TensorInfo& declared, const Tensor& value, const Emulation& emulation, Ties ties,
                 ClipCounts& clipped);

/// With its inputs as the subgraph declares them. A runtime copies codes, whatever their scale; an emulated node
/// converts them.
BodyRun handedOver(const Model& model, NodeId caller, BodyRun run);

} // namespace layerscope
