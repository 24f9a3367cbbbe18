#pragma once

#include "engine/kernels/fixed_point.h"
#include "model/tensor/convert.h"

#include <array>
#include <cmath>
#include <functional>
#include <optional>
#include <span>

/// Element-wise arithmetic on quantized codes, bit for bit as in TensorFlow Lite's reference kernels. Arguments have
/// their zero point taken off; results are steps, which `OutputRange::store` makes a code of.
namespace layerscope {

/// The formulas that have a fast kernel in vector_codes.h.
struct CodeFormula {
    enum class Kind : std::uint8_t { Add, Subtract, Multiply, Rescale };

    Kind kind;
    Multiplier result;
    /// A sum's operands are raised by this many bits, then brought to one scale.
    int headroom = 0;
    Multiplier left;
    Multiplier right;

    /// The sum or difference, before `result` is applied.
    std::int32_t aligned(std::int32_t a, std::int32_t b, Rounding rounding) const
    {
        const std::int32_t u = left.apply(a << headroom, rounding);
        const std::int32_t v = right.apply(b << headroom, rounding);
        return kind == Kind::Add ? u + v : u - v;
    }

    std::int32_t steps(std::int32_t a, std::int32_t b, Rounding rounding) const
    {
        if (kind == Kind::Add || kind == Kind::Subtract)
            return result.apply(aligned(a, b, rounding), rounding);
        return result.apply(kind == Kind::Rescale ? a : static_cast<std::int32_t>(std::int64_t{a} * b), rounding);
    }
};

/// A whole number held as a float, as an integer far beyond any code if it is too large. NaN gives 0.
inline std::int64_t wholeSteps(float rounded)
{
    return std::isnan(rounded) ? 0 : static_cast<std::int64_t>(std::clamp(rounded, -0x1p40F, 0x1p40F));
}

inline std::int64_t quantizedSteps(float value, float scale, Ties ties)
{
    return wholeSteps(ties == Ties::ToEven ? std::rint(value / scale) : std::round(value / scale));
}

/// How many bits coarser `to` is than `from`, if both are powers of two and it is not finer.
std::optional<int> shiftBetween(float from, float to);

/// a / b × factor. Throws if b is 0.
std::int64_t quotientSteps(std::int32_t a, std::int32_t b, Multiplier factor);

/// 1 / √value, for a value that is not negative.
Multiplier inverseSquareRoot(std::int64_t value);

/// The 8-bit HARD_SWISH, which works in 16 bits.
class FixedHardSwish {
public:
    FixedHardSwish(float inputScale, float outputScale);
    std::int64_t operator()(std::int32_t x) const;

private:
    Multiplier m_output;
    Multiplier m_gate;
};

/// The int16 LOGISTIC and TANH, in steps of 2^−15.
class FixedSigmoid {
public:
    FixedSigmoid(float inputScale, bool isTanh);
    std::int64_t operator()(std::int32_t x) const;

private:
    bool m_isTanh;
    std::int64_t m_factor = 0;
    int m_shift = 0;
};

/// A function of an int16 code, as 512 straight pieces.
class PiecewiseTable {
public:
    /// `first` and `last` are the real inputs at the two ends. The table is worked out in T, float or double.
    template <class T>
    PiecewiseTable(const std::function<T(T)>& function, T first, T last, T outputScale);

    /// Saturates its argument.
    std::int32_t operator()(std::int64_t code) const;

private:
    std::array<std::int16_t, 513> m_entries{};
};

/// Turns a row of codes, which is not empty, into steps.
using RowSteps = std::function<void(std::span<const std::int32_t>, Rounding, std::span<std::int32_t>)>;

/// Of 8-bit codes, in steps of 2^−outputBits. `scale` is the input's, times beta.
RowSteps byteSoftmax(double scale, int outputBits);
/// Of 8-bit codes, in steps of 1/16.
RowSteps byteLogSoftmax(double scale);
/// Of int16 codes, in steps of 2^−15.
RowSteps wordSoftmax(float scale);

} // namespace layerscope
