#pragma once

#include "model/graph/model.h"

#include <schema_generated.h>

/// TFLite's several ways to store scales, each as a `Quantization`.
namespace layerscope::tfl {

/// The scales that the table itself lists. Null if there are none.
QuantizationPtr readScales(const QuantizationParameters* stored, std::size_t rank);

/// Blockwise and multi-axis scales, which other tensors of the graph hold. Throws for any other kind.
QuantizationPtr readDetailedScales(const QuantizationParameters& stored, const Graph& graph, const Shape& shape);

/// A `quant_spec` may say that a 2-bit code stands for itself plus a half. Those weights become the odd 4-bit codes
/// at half the scale, which stand for the same values without a rule of their own.
void spellOutCentredWeights(Graph& graph);
/// The inverse, for writing.
TensorInfo asCentredWeights(TensorInfo weights);

} // namespace layerscope::tfl
