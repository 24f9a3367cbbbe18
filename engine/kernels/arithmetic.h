#pragma once

#include <cstdint>

namespace layerscope {

/// How an integer sum is scaled to its output.
enum class Rounding : std::uint8_t {
    /// TensorFlow Lite 2.19's reference kernels: a doubling high multiply, then a rounding shift.
    Double,
    /// Optimized kernels and XNNPACK.
    Single,
    /// LiteRT 2.4's reference kernels: as `Double`, but a dense layer scales in double precision and rounds once.
    LiteRt,
};

/// Where devices differ. The default is bit-exact with TensorFlow Lite 2.19's reference kernels.
struct Arithmetic {
    Rounding rounding = Rounding::Double;
    /// x86 without VNNI: each pair of 8-bit products is summed in 16 bits, saturating.
    bool saturatePairs = false;
    /// Float convolutions and matrix products round their running sums to float16.
    bool halfAccumulators = false;

    bool operator==(const Arithmetic&) const = default;
};

/// Values that a kernel clamped, whether at its type's limits or at a fused activation's.
struct ClipCounts {
    std::int64_t below = 0;
    std::int64_t above = 0;

    ClipCounts& operator+=(const ClipCounts& other)
    {
        below += other.below;
        above += other.above;
        return *this;
    }

    bool operator==(const ClipCounts&) const = default;
};

} // namespace layerscope
