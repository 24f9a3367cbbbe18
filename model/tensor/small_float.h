#pragma once

#include "model/tensor/element_type.h"

#include <bit>
#include <cmath>
#include <cstdint>

namespace layerscope {

inline float fromBFloat16(std::uint16_t bits)
{
    return std::bit_cast<float>(std::uint32_t{bits} << 16);
}

/// Keeps the top 16 bits, as TensorFlow Java's Bfloat16Layout does. Every NaN becomes 7FC0.
inline std::uint16_t toBFloat16Truncated(float value)
{
    return std::isnan(value) ? 0x7FC0 : static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(value) >> 16);
}

/// Ties go to even. A NaN keeps only its sign.
inline std::uint16_t toBFloat16Nearest(float value)
{
    const auto bits = std::bit_cast<std::uint32_t>(value);
    if (std::isnan(value))
        return static_cast<std::uint16_t>(((bits >> 16) & 0x8000) | 0x7FC0);
    return static_cast<std::uint16_t>((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16);
}

/// What a float8 type does with a value beyond its range: the largest finite value, or else infinity or NaN.
enum class Overflow : std::uint8_t { Saturate, NonFinite };

/// For any type of which `isSmallFloat` holds. Encoding rounds to nearest, ties to even.
float decodeSmallFloat(ElementType type, std::uint16_t bits);
std::uint16_t encodeSmallFloat(ElementType type, float value, Overflow overflow = Overflow::Saturate);

} // namespace layerscope
