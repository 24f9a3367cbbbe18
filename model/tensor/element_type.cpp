#include "model/tensor/element_type.h"

#include "model/base/error.h"

#include <algorithm>
#include <array>
#include <limits>

namespace layerscope {
namespace {

enum class Family : std::uint8_t { Float, Signed, Unsigned, Other };

struct TypeFacts {
    std::string_view name;
    int bits;
    Family family;
};

// In the order of ElementType.
constexpr auto table = std::to_array<TypeFacts>({
    {"unknown", 0, Family::Other},         {"float32", 32, Family::Float},    {"float64", 64, Family::Float},
    {"float16", 16, Family::Float},        {"bfloat16", 16, Family::Float},   {"float8_e4m3fn", 8, Family::Float},
    {"float8_e4m3fnuz", 8, Family::Float}, {"float8_e5m2", 8, Family::Float}, {"float8_e5m2fnuz", 8, Family::Float},
    {"float8_e8m0", 8, Family::Float},     {"float6_e2m3", 6, Family::Float}, {"float6_e3m2", 6, Family::Float},
    {"float4_e2m1", 4, Family::Float},     {"int2", 2, Family::Signed},       {"int4", 4, Family::Signed},
    {"int8", 8, Family::Signed},           {"int16", 16, Family::Signed},     {"int32", 32, Family::Signed},
    {"int64", 64, Family::Signed},         {"uint2", 2, Family::Unsigned},    {"uint4", 4, Family::Unsigned},
    {"uint8", 8, Family::Unsigned},        {"uint16", 16, Family::Unsigned},  {"uint32", 32, Family::Unsigned},
    {"uint64", 64, Family::Unsigned},      {"bool", 8, Family::Other},        {"complex64", 64, Family::Other},
    {"complex128", 128, Family::Other},    {"string", 0, Family::Other},      {"resource", 32, Family::Other},
    {"variant", 0, Family::Other},
});
static_assert(table.size() == static_cast<std::size_t>(ElementType::Variant) + 1);

const TypeFacts& factsOf(ElementType type)
{
    return table[static_cast<std::size_t>(type)];
}

} // namespace

std::string_view nameOf(ElementType type)
{
    return factsOf(type).name;
}

std::optional<ElementType> elementTypeNamed(std::string_view name)
{
    const auto index = std::ranges::find(table, name, &TypeFacts::name) - table.begin();
    if (index == std::ssize(table))
        return std::nullopt;
    return static_cast<ElementType>(index);
}

std::size_t sizeOf(ElementType type)
{
    return (bitsOf(type) + 7) / 8;
}

int bitsOf(ElementType type)
{
    return factsOf(type).bits;
}

bool isFloat(ElementType type)
{
    return factsOf(type).family == Family::Float;
}

bool isInteger(ElementType type)
{
    return isSignedInteger(type) || factsOf(type).family == Family::Unsigned;
}

bool isSignedInteger(ElementType type)
{
    return factsOf(type).family == Family::Signed;
}

bool isSmallFloat(ElementType type)
{
    return isFloat(type) && bitsOf(type) < 32;
}

bool isComplex(ElementType type)
{
    return type == ElementType::Complex64 || type == ElementType::Complex128;
}

ElementType partTypeOf(ElementType type)
{
    if (!isComplex(type))
        return type;
    return type == ElementType::Complex64 ? ElementType::Float32 : ElementType::Float64;
}

CodeRange codeRangeOf(ElementType type)
{
    require(isInteger(type), "{} is not an integer type", nameOf(type));
    const int valueBits = std::min(bitsOf(type) - (isSignedInteger(type) ? 1 : 0), 63);
    const std::int64_t highest = std::numeric_limits<std::int64_t>::max() >> (63 - valueBits);
    return {isSignedInteger(type) ? -highest - 1 : 0, highest};
}

void refuseType(ElementType type)
{
    fail("the type {} is not supported here", nameOf(type));
}

} // namespace layerscope
