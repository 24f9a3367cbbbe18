#pragma once

#include "engine/kernels/arithmetic.h"

#include <algorithm>
#include <cstdint>
#include <limits>

namespace layerscope {

/// a × b / 2^31 with halves rounded up. Only (−2^31)² saturates.
inline std::int32_t highMultiply(std::int32_t a, std::int32_t b)
{
    const std::int64_t product = (std::int64_t{a} * b + (std::int64_t{1} << 30)) >> 31;
    return static_cast<std::int32_t>(std::min<std::int64_t>(product, std::numeric_limits<std::int32_t>::max()));
}

/// value / 2^bits with halves rounded away from zero, for bits in [0, 62].
inline std::int64_t roundingShift(std::int64_t value, int bits)
{
    if (bits == 0)
        return value;
    return (value + (std::int64_t{1} << (bits - 1)) - (value < 0 ? 1 : 0)) >> bits;
}

/// A real factor as mantissa × 2^(exponent − 31), the way integer kernels hold it.
struct Multiplier {
    std::int32_t mantissa = 0;
    /// In [−31, 30].
    int exponent = 0;

    /// Throws unless the factor is finite and below 2^30 in size.
    static Multiplier of(double factor);

    std::int32_t apply(std::int32_t value, Rounding rounding) const
    {
        if (rounding == Rounding::Single) {
            const int bits = 31 - exponent;
            return static_cast<std::int32_t>((std::int64_t{value} * mantissa + (std::int64_t{1} << (bits - 1))) >>
                                             bits);
        }
        const std::int32_t raised = value << std::max(exponent, 0);
        return static_cast<std::int32_t>(roundingShift(highMultiply(raised, mantissa), std::max(-exponent, 0)));
    }

    /// For 64-bit sums: one rounding, and only 15 bits of the mantissa.
    std::int64_t applyWide(std::int64_t value) const;
};

/// The last step of an integer kernel: add the zero point, then clamp to the type and the fused activation.
struct OutputRange {
    std::int64_t zeroPoint = 0;
    std::int64_t lowest = 0;
    std::int64_t highest = 0;

    std::int64_t store(std::int64_t steps, ClipCounts& clipped) const
    {
        const std::int64_t code = steps + zeroPoint;
        clipped.below += code < lowest ? 1 : 0;
        clipped.above += code > highest ? 1 : 0;
        return std::min(std::max(code, lowest), highest);
    }
};

} // namespace layerscope
