#pragma once

#include "model/tensor/tensor.h"

#include <cstdint>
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

} // namespace layerscope
