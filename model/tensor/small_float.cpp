#include "model/tensor/small_float.h"

#include <fp16.h>

#include <algorithm>
#include <limits>

namespace layerscope {
namespace {

constexpr float notANumber = std::numeric_limits<float>::quiet_NaN();
constexpr unsigned none = 0x100;

/// A signed float of one byte or less. The codes are magnitudes, without the sign bit.
struct MiniFormat {
    unsigned signBit;
    int fractionBits;
    int bias;
    unsigned largest;
    unsigned infinity = none;
    /// The pattern of negative zero is the only NaN.
    bool unsignedZero = false;
};

MiniFormat formatOf(ElementType type)
{
    switch (type) {
    case ElementType::Float8E4M3FN: return {0x80, 3, 7, 0x7E};
    case ElementType::Float8E4M3FNUZ: return {0x80, 3, 8, 0x7F, none, true};
    case ElementType::Float8E5M2: return {0x80, 2, 15, 0x7B, 0x7C};
    case ElementType::Float8E5M2FNUZ: return {0x80, 2, 16, 0x7F, none, true};
    case ElementType::Float6E2M3: return {0x20, 3, 1, 0x1F};
    case ElementType::Float6E3M2: return {0x20, 2, 3, 0x1F};
    case ElementType::Float4E2M1: return {0x08, 1, 1, 0x07};
    default: refuseType(type);
    }
}

float decodeMini(const MiniFormat& format, unsigned bits)
{
    const unsigned magnitude = bits & (format.signBit - 1);
    const float sign = (bits & format.signBit) != 0 ? -1.0F : 1.0F;
    if (magnitude == format.infinity)
        return sign * std::numeric_limits<float>::infinity();
    if (magnitude > format.largest || (format.unsignedZero && bits == format.signBit))
        return notANumber;
    const int exponent = std::max(static_cast<int>(magnitude >> format.fractionBits), 1);
    const unsigned significand = magnitude - ((exponent - 1) << format.fractionBits);
    return sign * std::ldexp(static_cast<float>(significand), exponent - format.bias - format.fractionBits);
}

unsigned encodeMini(const MiniFormat& format, float value, Overflow overflow)
{
    const unsigned sign = std::signbit(value) ? format.signBit : 0;
    const bool hasNan = format.signBit == 0x80;
    const unsigned nan = format.unsignedZero || !hasNan ? format.signBit : sign | 0x7F;
    if (std::isnan(value))
        return nan;

    const float size = std::min(std::abs(value), 1e30F);
    const int exponent = size == 0 ? 1 : std::max(std::ilogb(size) + format.bias, 1);
    const float significand = std::nearbyint(std::ldexp(size, format.bias + format.fractionBits - exponent));
    const unsigned magnitude = ((exponent - 1) << format.fractionBits) + static_cast<unsigned>(significand);
    if (magnitude <= format.largest)
        return magnitude == 0 && format.unsignedZero ? 0 : sign | magnitude;
    if (overflow == Overflow::Saturate || !hasNan)
        return sign | format.largest;
    return format.infinity == none ? nan : sign | format.infinity;
}

std::uint16_t encodePowerOfTwo(float value, Overflow overflow)
{
    if (std::isnan(value))
        return 0xFF;
    if (std::abs(value) < 0x1.8p-127F) // The smallest code is a subnormal of float32, whose exponent bits do not tell.
        return 0;
    const std::uint32_t exponent = (std::bit_cast<std::uint32_t>(std::abs(value)) + 0x400000) >> 23;
    return static_cast<std::uint16_t>(std::min(exponent, overflow == Overflow::Saturate ? 0xFEU : 0xFFU));
}

} // namespace

float decodeSmallFloat(ElementType type, std::uint16_t bits)
{
    switch (type) {
    case ElementType::Float16: return fp16_ieee_to_fp32_value(bits);
    case ElementType::BFloat16: return fromBFloat16(bits);
    case ElementType::Float8E8M0: return bits == 0xFF ? notANumber : std::ldexp(1.0F, bits - 127);
    default: return decodeMini(formatOf(type), bits);
    }
}

std::uint16_t encodeSmallFloat(ElementType type, float value, Overflow overflow)
{
    switch (type) {
    case ElementType::Float16: return fp16_ieee_from_fp32_value(value);
    case ElementType::BFloat16: return toBFloat16Nearest(value);
    case ElementType::Float8E8M0: return encodePowerOfTwo(value, overflow);
    default: return static_cast<std::uint16_t>(encodeMini(formatOf(type), value, overflow));
    }
}

} // namespace layerscope
