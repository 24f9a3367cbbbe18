#pragma once

#include "model/tensor/tensor.h"

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace layerscope {

/// How a kernel with integer weights quantizes its float input, from that input's own range.
enum class DynamicScheme : std::uint8_t {
    /// TFLite's hybrid kernels, to int8.
    Symmetric,
    Asymmetric,
    /// ONNX's DynamicQuantizeLinear, to uint8.
    Unsigned,
};

struct DynamicCodes {
    Tensor codes;
    /// One of each for each run.
    std::vector<float> scales;
    std::vector<std::int32_t> zeroPoints;
};

/// Cuts the values into `runs` equal runs, and quantizes each by its own range.
DynamicCodes quantizeDynamically(std::span<const float> values, std::int64_t runs, DynamicScheme scheme);

/// Rounds to signed codes of `type`, halves to even, and gives the floats that they stand for. Each `block` values of a
/// row of `depth` have a scale of their own, which `scaleOf` makes from their largest magnitude.
Tensor roundedInBlocks(const Tensor& values, std::int64_t depth, std::int64_t block, ElementType type,
                       const std::function<float(float)>& scaleOf);

} // namespace layerscope
