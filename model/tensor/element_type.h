#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace layerscope {

/// In memory a type narrower than a byte takes a whole byte; only files pack it.
/// Float16, BFloat16, Float8, Float6 and Float4 elements are held as their bit patterns.
enum class ElementType : std::uint8_t {
    Unknown,
    Float32,
    Float64,
    Float16,
    BFloat16,
    Float8E4M3FN,
    Float8E4M3FNUZ,
    Float8E5M2,
    Float8E5M2FNUZ,
    Float8E8M0,
    Float6E2M3,
    Float6E3M2,
    Float4E2M1,
    Int2,
    Int4,
    Int8,
    Int16,
    Int32,
    Int64,
    UInt2,
    UInt4,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Bool,
    Complex64,
    Complex128,
    String,
    /// A TFLite variable handle. Its value is one 32-bit number.
    Resource,
    Variant,
};

struct CodeRange {
    std::int64_t lowest = 0;
    std::int64_t highest = 0;
};

/// NumPy's name where it has one.
std::string_view nameOf(ElementType type);
std::optional<ElementType> elementTypeNamed(std::string_view name);

/// Bytes an element takes in memory; 0 for a type whose values are not held.
std::size_t sizeOf(ElementType type);
/// Bits an element takes in a model file.
int bitsOf(ElementType type);

bool isFloat(ElementType type);
bool isInteger(ElementType type);
bool isSignedInteger(ElementType type);
/// A float type narrower than float32.
bool isSmallFloat(ElementType type);
bool isComplex(ElementType type);
/// The type of a complex number's two parts. Any other type is its own.
ElementType partTypeOf(ElementType type);
/// Of an integer type. That of uint64 ends at the largest int64.
CodeRange codeRangeOf(ElementType type);

template <class T>
constexpr ElementType elementTypeOf()
{
    using enum ElementType;
    if constexpr (std::is_same_v<T, bool>)
        return Bool;
    else if constexpr (std::is_floating_point_v<T>)
        return sizeof(T) == 4 ? Float32 : Float64;
    else if constexpr (sizeof(T) == 1)
        return std::is_signed_v<T> ? Int8 : UInt8;
    else if constexpr (sizeof(T) == 2)
        return std::is_signed_v<T> ? Int16 : UInt16;
    else if constexpr (sizeof(T) == 4)
        return std::is_signed_v<T> ? Int32 : UInt32;
    else
        return std::is_signed_v<T> ? Int64 : UInt64;
}

[[noreturn]] void refuseType(ElementType type);

/// Calls `visit(T{})` with the C++ type that holds an integer, bool, float32 or float64 element; refuses other types.
/// Each use compiles `visit` ten times, so keep it small.
template <class Visitor>
decltype(auto) visitNumeric(ElementType type, Visitor visit)
{
    using enum ElementType;
    switch (type) {
    case Float32: return visit(float{});
    case Float64: return visit(double{});
    case Int2:
    case Int4:
    case Int8: return visit(std::int8_t{});
    case Int16: return visit(std::int16_t{});
    case Int32: return visit(std::int32_t{});
    case Int64: return visit(std::int64_t{});
    case Bool:
    case UInt2:
    case UInt4:
    case UInt8: return visit(std::uint8_t{});
    case UInt16: return visit(std::uint16_t{});
    case UInt32: return visit(std::uint32_t{});
    case UInt64: return visit(std::uint64_t{});
    default: refuseType(type);
    }
}

} // namespace layerscope
