#pragma once

#include "model/tensor/tensor.h"

namespace layerscope {

/// Weights in runs along one axis, each run with a scale of its own.
struct BlockScheme {
    ElementType type = ElementType::UInt4;
    int axis = 0;
    std::int64_t size = 0;
    /// Otherwise each block has a zero point that is fitted to its values.
    bool isSymmetric = true;
};

/// Of codes whose quantization is by blocks.
BlockScheme blockSchemeOf(const Tensor& codes);

/// A symmetric block gives its lowest code to the weight of the largest magnitude, as ONNX Runtime's quantizer does, so
/// its scale may be negative.
Tensor quantizeBlocks(const Tensor& real, const BlockScheme& scheme);

} // namespace layerscope
