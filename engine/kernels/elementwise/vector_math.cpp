#include "engine/kernels/elementwise/vector_math.h"

#include "engine/kernels/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/kernels/elementwise/vector_math.cpp"
#include <hwy/foreach_target.h>

#include "engine/kernels/simd_partial.h"

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace layerscope::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> floats;
constexpr std::size_t lanes = hn::MaxLanes(floats);
using Floats = hn::Vec<decltype(floats)>;

HWY_INLINE Floats all(double value)
{
    return hn::Set(floats, static_cast<float>(value));
}

/// The last, short vector goes through the same arithmetic as the others, so no result depends on its position.
HWY_INLINE Floats load(std::span<const float> values, std::size_t first, float padding = 0)
{
    const std::size_t left = values.size() - first;
    if (HWY_LIKELY(left >= lanes))
        return hn::LoadU(floats, &values[first]);
    return hn::IfThenElse(hn::FirstN(floats, left), loadUpTo(floats, &values[first], left), all(padding));
}

HWY_INLINE void store(Floats vector, std::span<float> values, std::size_t first)
{
    storeUpTo(vector, floats, &values[first], values.size() - first);
}

HWY_INLINE Floats keepingNan(Floats input, Floats result)
{
    return hn::IfThenElse(hn::IsNaN(input), input, result);
}

HWY_INLINE Floats within(Floats x, Floats lowest, Floats highest)
{
    const Floats raised = hn::IfThenElse(x < lowest, lowest, x);
    return hn::IfThenElse(raised > highest, highest, raised);
}

template <std::size_t count>
HWY_INLINE Floats polynomial(Floats x, const double (&highestFirst)[count])
{
    Floats result = all(highestFirst[0]);
#pragma GCC unroll 8
    for (std::size_t i = 1; i < count; ++i)
        result = hn::MulAdd(result, x, all(highestFirst[i]));
    return result;
}

/// Highway's functions convert to integers inside, which in plain code is undefined for NaN.
HWY_INLINE Floats withoutNan(Floats x)
{
    return hn::IfThenZeroElse(hn::IsNaN(x), x);
}

HWY_INLINE Floats exponential(Floats x)
{
    // Highway's holds only for finite arguments up to 104; float32 has overflowed by then.
    return keepingNan(x, hn::Exp(floats, within(withoutNan(x), all(-105), all(100))));
}

HWY_INLINE Floats sigmoid(Floats x)
{
    return all(1) / (all(1) + exponential(hn::Neg(x)));
}

/// The Taylor series near zero, and Abramowitz and Stegun's 7.1.26 beyond.
HWY_INLINE Floats errorFunction(Floats x)
{
    static constexpr double series[] = {1.0 / 9360, -1.0 / 1320, 1.0 / 216, -1.0 / 42, 1.0 / 10, -1.0 / 3, 1};
    static constexpr double tail[] = {1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0};
    const Floats size = hn::Min(hn::Abs(withoutNan(x)), all(5));
    const Floats square = size * size;
    const Floats near = size * all(2 * std::numbers::inv_sqrtpi) * polynomial(square, series);
    const Floats t = all(1) / hn::MulAdd(size, all(0.3275911), all(1));
    const Floats far = hn::NegMulAdd(polynomial(t, tail), hn::Exp(floats, hn::Neg(square)), all(1));
    return keepingNan(x, hn::CopySign(hn::IfThenElse(size < all(0.6), near, far), x));
}

HWY_INLINE Floats curveAt(Curve curve, Floats x)
{
    using enum Curve::Kind;
    switch (curve.kind) {
    case Exp: return exponential(x);
    case Erf: return errorFunction(x);
    case Tanh: return keepingNan(x, hn::Tanh(floats, withoutNan(x)));
    case Sigmoid: return sigmoid(x);
    case Sqrt: return hn::Sqrt(x);
    case Square: return x * x;
    case Abs: return hn::Abs(x);
    case Reciprocal: return all(1) / x;
    case Gelu: return x * all(0.5) * (all(1) + errorFunction(x * all(std::numbers::sqrt2 / 2)));
    case GeluByTanh: return x * sigmoid(all(2 * Curve::geluGain) * hn::MulAdd(all(Curve::geluCubic) * x, x * x, x));
    case HardSigmoid: return within(all(curve.alpha) * x + all(curve.beta), all(0), all(1));
    case HardSwish: return x * within(x + all(3), all(0), all(6)) / all(6);
    case LeakyRelu: return hn::IfThenElse(x < all(0), all(curve.alpha) * x, x);
    case Swish: return x * sigmoid(all(curve.alpha) * x);
    }
    return x;
}

HWY_INLINE Floats binaryAt(FastBinary function, Floats a, Floats b)
{
    switch (function) {
    case FastBinary::Add: return a + b;
    case FastBinary::Subtract: return a - b;
    case FastBinary::Multiply: return a * b;
    case FastBinary::Divide: return a / b;
    case FastBinary::Maximum: return keepingNan(b, hn::IfThenElse(a < b, b, a));
    case FastBinary::Minimum: return keepingNan(b, hn::IfThenElse(b < a, b, a));
    case FastBinary::Prelu: return hn::IfThenElse(a < all(0), a * b, a);
    case FastBinary::Equal: return hn::IfThenElseZero(a == b, all(1));
    case FastBinary::Less: return hn::IfThenElseZero(a < b, all(1));
    case FastBinary::Greater: return hn::IfThenElseZero(a > b, all(1));
    }
    return a;
}

HWY_INLINE float total(Floats vector)
{
    return hn::GetLane(hn::SumOfLanes(floats, vector));
}

/// Of x − centre, or of its square. Stretches are joined in double, so a long row loses no precision.
double sumAround(std::span<const float> values, float centre, bool squared)
{
    constexpr std::size_t stretch = 64 * lanes;
    double result = 0;
    for (std::size_t first = 0; first < values.size(); first += stretch) {
        Floats sums = all(0);
        for (std::size_t i = first; i < std::min(first + stretch, values.size()); i += lanes) {
            const Floats x = load(values, i, centre) - all(centre);
            sums = squared ? hn::MulAdd(x, x, sums) : sums + x;
        }
        result += total(sums);
    }
    return result;
}

void shiftAndScale(std::span<const float> values, float centre, float factor, std::span<float> result)
{
    for (std::size_t i = 0; i < values.size(); i += lanes)
        store((load(values, i) - all(centre)) * all(factor), result, i);
}

/// result = function(inputs...), with no test for the end but before the last vector.
template <class Function, class... Inputs>
HWY_INLINE void mapVectors(const Function& function, std::span<float> result, Inputs... inputs)
{
    std::size_t i = 0;
    for (; i + lanes <= result.size(); i += lanes) {
        prefetchAhead(&result[i]);
        hn::StoreU(function(hn::LoadU(floats, &inputs[i])...), floats, &result[i]);
    }
    if (i < result.size())
        store(function(load(inputs, i)...), result, i);
}

template <FastBinary function>
HWY_INLINE Floats knownBinary(Floats a, Floats b)
{
    return binaryAt(function, a, b);
}

HWY_INLINE Floats productAndSum(Floats value, Floats scale, Floats shift)
{
    return value * scale + shift;
}

} // namespace

void curveLoop(Curve curve, std::span<const float> values, std::span<float> result)
{
    for (std::size_t i = 0; i < values.size(); i += lanes) {
        prefetchAhead(&result[i]);
        store(curveAt(curve, load(values, i)), result, i);
    }
}

void binaryLoop(FastBinary function, std::span<const float> a, std::span<const float> b, std::span<float> result)
{
    // The choice would cost the four commonest more than their arithmetic does.
    switch (function) {
    case FastBinary::Add: return mapVectors(knownBinary<FastBinary::Add>, result, a, b);
    case FastBinary::Subtract: return mapVectors(knownBinary<FastBinary::Subtract>, result, a, b);
    case FastBinary::Multiply: return mapVectors(knownBinary<FastBinary::Multiply>, result, a, b);
    case FastBinary::Divide: return mapVectors(knownBinary<FastBinary::Divide>, result, a, b);
    default: break;
    }
    for (std::size_t i = 0; i < result.size(); i += lanes)
        store(binaryAt(function, load(a, i), load(b, i)), result, i);
}

void multiplyAddLoop(std::span<const float> values, std::span<const float> scales, std::span<const float> shifts,
                     std::span<float> result)
{
    mapVectors(productAndSum, result, values, scales, shifts);
}

void stepLoop(std::span<float> values, float step, float lowest, float highest)
{
    for (std::size_t i = 0; i < values.size(); i += lanes)
        store(within(hn::Round(load(values, i) / all(step)), all(lowest), all(highest)) * all(step), values, i);
}

std::pair<float, float> rangeLoop(std::span<const float> values)
{
    // Two of each, since a comparison waits for the one before it.
    Floats lowest[] = {all(0), all(0)};
    Floats highest[] = {all(0), all(0)};
    for (std::size_t i = 0; i < values.size(); i += 2 * lanes) {
        HWY_UNROLL(2)
        for (std::size_t half = 0; half < 2; ++half) {
            const Floats x = i + half * lanes < values.size() ? withoutNan(load(values, i + half * lanes)) : all(0);
            lowest[half] = hn::Min(x, lowest[half]);
            highest[half] = hn::Max(x, highest[half]);
        }
    }
    return {hn::GetLane(hn::MinOfLanes(floats, hn::Min(lowest[0], lowest[1]))),
            hn::GetLane(hn::MaxOfLanes(floats, hn::Max(highest[0], highest[1])))};
}

void columnSumLoop(std::span<const float> values, std::span<float> sums)
{
    if (sums.size() == 1) {
        sums[0] = static_cast<float>(sumAround(values, 0, false));
        return;
    }
    std::ranges::fill(sums, 0.0F);
    for (std::size_t first = 0; first < values.size(); first += sums.size())
        binaryLoop(FastBinary::Add, sums, values.subspan(first, sums.size()), sums);
}

RowMoments standardizeLoop(std::span<const float> row, Standardization how, std::span<float> result)
{
    const auto length = static_cast<double>(row.size());
    const auto mean = static_cast<float>(how.centres ? sumAround(row, 0, false) / length : 0);
    const double inverseDeviation = 1 / std::sqrt(sumAround(row, mean, true) / length + how.epsilon);
    shiftAndScale(row, mean, static_cast<float>(inverseDeviation), result);
    return {mean, inverseDeviation};
}

void softmaxLoop(std::span<const float> row, float beta, bool logarithmic, std::span<float> result)
{
    Floats peaks = all(row[0]);
    for (std::size_t i = 0; i < row.size(); i += lanes)
        peaks = hn::Max(peaks, load(row, i, row[0]));
    const float peak = hn::GetLane(hn::MaxOfLanes(floats, peaks));
    for (std::size_t i = 0; i < row.size(); i += lanes) {
        prefetchAhead(&result[i]);
        store(exponential((load(row, i, peak) - all(peak)) * all(beta)), result, i);
    }
    const double sum = sumAround(result, 0, false);
    if (!logarithmic) {
        shiftAndScale(result, 0, static_cast<float>(1 / sum), result);
        return;
    }
    shiftAndScale(row, peak, beta, result);
    shiftAndScale(result, static_cast<float>(std::log(sum)), 1, result);
}

} // namespace layerscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace layerscope {

HWY_EXPORT(curveLoop);
HWY_EXPORT(binaryLoop);
HWY_EXPORT(multiplyAddLoop);
HWY_EXPORT(stepLoop);
HWY_EXPORT(rangeLoop);
HWY_EXPORT(columnSumLoop);
HWY_EXPORT(standardizeLoop);
HWY_EXPORT(softmaxLoop);

void applyCurve(Curve curve, std::span<const float> values, std::span<float> result)
{
    HWY_DYNAMIC_DISPATCH(curveLoop)(curve, values, result);
}

void applyBinary(FastBinary function, std::span<const float> a, std::span<const float> b, std::span<float> result)
{
    HWY_DYNAMIC_DISPATCH(binaryLoop)(function, a, b, result);
}

void multiplyAdd(std::span<const float> values, std::span<const float> scales, std::span<const float> shifts,
                 std::span<float> result)
{
    HWY_DYNAMIC_DISPATCH(multiplyAddLoop)(values, scales, shifts, result);
}

void roundToSteps(std::span<float> values, float step, float lowest, float highest)
{
    HWY_DYNAMIC_DISPATCH(stepLoop)(values, step, lowest, highest);
}

std::pair<float, float> rangeWithZero(std::span<const float> values)
{
    return HWY_DYNAMIC_DISPATCH(rangeLoop)(values);
}

void sumColumns(std::span<const float> values, std::span<float> sums)
{
    HWY_DYNAMIC_DISPATCH(columnSumLoop)(values, sums);
}

RowMoments standardize(std::span<const float> row, Standardization how, std::span<float> result)
{
    return HWY_DYNAMIC_DISPATCH(standardizeLoop)(row, how, result);
}

void softmax(std::span<const float> row, float beta, bool logarithmic, std::span<float> result)
{
    HWY_DYNAMIC_DISPATCH(softmaxLoop)(row, beta, logarithmic, result);
}

} // namespace layerscope
#endif
