#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <optional>
#include <span>
#include <type_traits>

/// Plain arithmetic, one element or one row at a time. It serves every type that has no fast kernel, and is the oracle
/// for those of vector_math.h.
namespace layerscope {

/// A function of one real number that has a fast kernel.
struct Curve {
    enum class Kind : std::uint8_t {
        Exp,
        Erf,
        Tanh,
        Sigmoid,
        Sqrt,
        Square,
        Abs,
        Reciprocal,
        Gelu,
        GeluByTanh,
        /// alpha × x + beta, within [0, 1].
        HardSigmoid,
        HardSwish,
        /// alpha × x below zero.
        LeakyRelu,
        /// x × sigmoid(alpha × x).
        Swish,
    };

    /// The argument of `GeluByTanh`'s tanh is geluGain × (x + geluCubic × x³).
    static constexpr double geluGain = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    static constexpr double geluCubic = 0.044715;

    Kind kind;
    float alpha = 1;
    float beta = 0;

    template <class T>
    T operator()(T x) const
    {
        switch (kind) {
        case Kind::Exp: return std::exp(x);
        case Kind::Erf: return std::erf(x);
        case Kind::Tanh: return std::tanh(x);
        case Kind::Sigmoid: return 1 / (1 + std::exp(-x));
        case Kind::Sqrt: return std::sqrt(x);
        case Kind::Square: return x * x;
        case Kind::Abs: return std::abs(x);
        case Kind::Reciprocal: return 1 / x;
        case Kind::Gelu: return x / 2 * std::erfc(x * T(-std::numbers::sqrt2 / 2));
        case Kind::GeluByTanh: return x / 2 * (1 + std::tanh(T(geluGain) * (x + T(geluCubic) * x * x * x)));
        case Kind::HardSigmoid: return std::clamp<T>(alpha * x + beta, 0, 1);
        case Kind::HardSwish: return x * std::clamp<T>(x + 3, 0, 6) / 6;
        case Kind::LeakyRelu: return x < 0 ? alpha * x : x;
        case Kind::Swish: return x / (1 + std::exp(-alpha * x));
        }
        return x;
    }
};

/// The functions of two floats that have a fast kernel.
enum class FastBinary : std::uint8_t { Add, Subtract, Multiply, Divide, Maximum, Minimum, Prelu, Equal, Less, Greater };

/// A function of two numbers, in the four types that all others are widened to. Null where it is not defined.
struct BinaryFunction {
    template <class T>
    using Pointer = T (*)(T, T);

    Pointer<float> onFloat = nullptr;
    Pointer<double> onDouble = nullptr;
    Pointer<std::int64_t> onSigned = nullptr;
    Pointer<std::uint64_t> onUnsigned = nullptr;
    std::optional<FastBinary> fast;

    template <class T>
    Pointer<T> on() const
    {
        if constexpr (std::is_same_v<T, float>)
            return onFloat;
        else if constexpr (std::is_same_v<T, double>)
            return onDouble;
        else if constexpr (std::is_signed_v<T>)
            return onSigned;
        else
            return onUnsigned;
    }
};

/// Integers wrap around. Dividing one by zero throws. A comparison gives 0 or 1.
namespace binary {

extern const BinaryFunction add, subtract, multiply, divide, floorDivide, squaredDifference, power, arcTangent, prelu;
/// `remainder` has the sign of the dividend, `floorModulo` that of the divisor.
extern const BinaryFunction remainder, floorModulo;
/// A NaN on either side wins.
extern const BinaryFunction maximum, minimum;
extern const BinaryFunction equal, notEqual, less, lessOrEqual, greater, greaterOrEqual;
/// A shift by a negative count, or by all bits, leaves only the sign.
extern const BinaryFunction bitAnd, bitOr, bitXor, shiftLeft, shiftRight;

} // namespace binary

/// What `standardize` found.
struct RowMoments {
    double mean = 0;
    double inverseDeviation = 0;
};

/// How a row is brought to unit size: (x − mean) / √(variance + epsilon).
struct Standardization {
    double epsilon = 0;
    /// Without it the mean counts as 0, which gives the root mean square.
    bool centres = true;
};

/// These take rows that are not empty.
RowMoments standardize(std::span<const double> row, Standardization how, std::span<double> result);
/// Of beta × row. `logarithmic` gives the logarithm of each probability.
void softmax(std::span<const double> row, float beta, bool logarithmic, std::span<double> result);

} // namespace layerscope
