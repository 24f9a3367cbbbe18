#include "engine/kernels/fixed_point.h"

#include "model/base/error.h"

#include <cmath>

namespace layerscope {

Multiplier Multiplier::of(double factor)
{
    require(std::abs(factor) < 0x1p30 - 1, "the scales give a multiplier of {}, expected one below 2^30", factor);
    int exponent = 0;
    auto mantissa = static_cast<std::int64_t>(std::round(std::ldexp(std::frexp(factor, &exponent), 31)));
    if (mantissa == std::int64_t{1} << 31) {
        mantissa /= 2;
        ++exponent;
    }
    if (exponent < -31)
        return {};
    return {static_cast<std::int32_t>(mantissa), exponent};
}

std::int64_t Multiplier::applyWide(std::int64_t value) const
{
    const std::int64_t reduced = std::min<std::int64_t>((std::int64_t{mantissa} + 0x8000) >> 16, 0x7FFF);
    // Unsigned, so that a sum too large for the formula wraps as it does on a device.
    const std::uint64_t product = static_cast<std::uint64_t>(value) * static_cast<std::uint64_t>(reduced);
    const int bits = 15 - exponent;
    if (bits <= 0)
        return static_cast<std::int64_t>(product << -bits);
    return static_cast<std::int64_t>(product + (std::uint64_t{1} << (bits - 1))) >> bits;
}

} // namespace layerscope
