#pragma once

#include "model/graph/model.h"

#include <map>

namespace layerscope {

/// A layer whose input is quantized while the model runs, as ONNX spells it out. Only the last node's output is in real
/// units.
struct DynamicLayer {
    /// Other layers may share it.
    int quantizer = noIndex;
    int product = noIndex;
    /// Multiplies the input's scale by the weights'. These three are absent if the product scales its own sums.
    int scales = noIndex;
    int cast = noIndex;
    int rescale = noIndex;
    /// Among the inputs of `scales`.
    std::size_t weightScalePosition = 0;

    int last() const { return rescale == noIndex ? product : rescale; }
    /// In an order in which they can run.
    std::vector<int> nodes() const;
};

/// By their last nodes.
using DynamicLayers = std::map<int, DynamicLayer>;

std::optional<DynamicLayer> dynamicLayerAround(const Graph& graph, int product);

/// Empty unless every use of their quantizers has that form.
DynamicLayers findDynamicLayers(const Graph& graph);

/// Gives the weights the scales and zero points that the layer's nodes apply to them.
void attachWeightScales(Graph& graph, const DynamicLayer& layer);

} // namespace layerscope
