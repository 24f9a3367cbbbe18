#pragma once

#include "model/graph/model.h"

#include <vector>

namespace layerscope {

struct LayerOutput {
    /// The main operator's own output; of a dynamically quantized product, that output once it is scaled.
    int tensor = noIndex;
    /// Where its value is measured: after the layer's QuantizeLinear, if it has one, and otherwise `tensor`.
    int measured = noIndex;
};

/// What a user thinks of as one layer. For TFLite that is one operator. For ONNX it also takes in the
/// QuantizeLinear and DequantizeLinear after the operator, and the Constant and DequantizeLinear nodes of its weights.
/// A `DynamicLayer` is one too, without a quantizer that others share.
struct Layer {
    int node = noIndex;
    /// All of its nodes, the main one included, in execution order.
    std::vector<int> nodes;
    std::vector<LayerOutput> outputs;
};

struct Layers {
    /// In the execution order of their main nodes. Each node is in exactly one layer.
    std::vector<Layer> all;
    std::vector<int> indexOfNode;

    const Layer& of(int node) const { return all[indexOfNode[node]]; }
};

Layers groupIntoLayers(const Graph& graph);

} // namespace layerscope
