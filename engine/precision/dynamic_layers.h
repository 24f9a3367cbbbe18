#pragma once

#include "model/graph/model.h"

#include <map>

namespace layerscope {

/// ONNX spells a dynamically quantized layer out as five nodes: DynamicQuantizeLinear, the product of the scales,
/// ConvInteger or MatMulInteger, Cast and Mul. For attention, it is the first of them and a QAttention. Only the last
/// one's output is in real units. This has each layer's nodes in that order, under the last one.
using DynamicLayers = std::map<int, std::vector<int>>;

/// Empty unless every use of a DynamicQuantizeLinear has that form.
DynamicLayers findDynamicLayers(const Graph& graph);

/// Makes the layers float: the input passes as it is, with a scale of 1. The weights are left as codes with a
/// quantization that takes off their zero point.
void widenDynamicLayers(Graph& graph, const DynamicLayers& layers, const std::function<void(Node&)>& useFloatForm);

} // namespace layerscope
