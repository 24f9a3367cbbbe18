#include "engine/kernels/elementwise/vector_codes.h"

#include "engine/kernels/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/kernels/elementwise/vector_codes.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace layerscope::HWY_NAMESPACE {

// Each of these does the whole vectors, and returns how many elements that was.
#if HWY_TARGET == HWY_SCALAR

std::size_t formulaLoop(CodeFormula, Rounding, ByteCodes, ByteCodes, OutputRange, std::span<std::uint8_t>, ClipCounts&)
{
    return 0;
}

std::size_t quantizeLoop(std::span<const float>, ElementScales, Ties, CodeRange, std::span<std::uint8_t>, ClipCounts&)
{
    return 0;
}

std::size_t dequantizeLoop(ByteCodes, ElementScales, std::span<float>)
{
    return 0;
}

std::size_t addCodesLoop(ByteCodes, std::span<std::int32_t>)
{
    return 0;
}

#else
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<std::int32_t> ints;
constexpr hn::ScalableTag<std::int64_t> longs;
constexpr hn::ScalableTag<float> floats;
constexpr hn::Rebind<std::uint8_t, decltype(ints)> bytes;
constexpr std::size_t lanes = hn::MaxLanes(ints);
using Ints = hn::Vec<decltype(ints)>;

HWY_INLINE Ints all(std::int64_t value)
{
    return hn::Set(ints, static_cast<std::int32_t>(value));
}

/// Flipping the top bit of a signed byte gives its value plus 128, so one loop serves both kinds.
HWY_INLINE Ints load(const ByteCodes& codes, std::size_t first)
{
    const int flip = codes.isSigned ? 128 : 0;
    const Ints raw = hn::PromoteTo(ints, hn::LoadU(bytes, codes.bytes.data() + first));
    return hn::Xor(raw, all(flip)) - all(flip + codes.zeroPoint);
}

/// Clamps `offset + steps` without forming it first, which could overflow.
HWY_INLINE void store(Ints steps, Ints offset, CodeRange range, std::uint8_t* target, ClipCounts& clipped)
{
    const Ints lowest = all(range.lowest) - offset;
    const Ints highest = all(range.highest) - offset;
    clipped.below += static_cast<std::int64_t>(hn::CountTrue(ints, steps < lowest));
    clipped.above += static_cast<std::int64_t>(hn::CountTrue(ints, steps > highest));
    const Ints codes = hn::Min(hn::Max(steps, lowest), highest) + offset;
    hn::StoreU(hn::TruncateTo(bytes, hn::BitCast(hn::RebindToUnsigned<decltype(ints)>(), codes)), bytes, target);
}

/// x × mantissa / 2^bits, with halves rounded up.
HWY_INLINE Ints multiplyAndShift(Ints x, std::int32_t mantissa, int bits)
{
    const auto half = hn::Set(longs, std::int64_t{1} << (bits - 1));
    const auto even = hn::ShiftRightSame(hn::MulEven(x, all(mantissa)) + half, bits);
    const auto odd = hn::ShiftRightSame(hn::MulEven(hn::Shuffle2301(x), all(mantissa)) + half, bits);
    return hn::OddEven(hn::Shuffle2301(hn::BitCast(ints, odd)), hn::BitCast(ints, even));
}

HWY_INLINE Ints scaled(Ints x, Multiplier factor, Rounding rounding)
{
    if (rounding == Rounding::Single)
        return multiplyAndShift(x, factor.mantissa, 31 - factor.exponent);
    if (factor.exponent >= 0)
        return multiplyAndShift(hn::ShiftLeftSame(x, factor.exponent), factor.mantissa, 31);
    const Ints product = multiplyAndShift(x, factor.mantissa, 31);
    const std::int64_t dropped = (std::int64_t{1} << -factor.exponent) - 1;
    const Ints threshold = all(dropped / 2) - hn::BroadcastSignBit(product);
    return hn::ShiftRightSame(product, -factor.exponent) -
           hn::VecFromMask(ints, hn::And(product, all(dropped)) > threshold);
}

HWY_INLINE Ints unscaled(const CodeFormula& formula, Ints a, Ints b, Rounding rounding)
{
    if (formula.kind == CodeFormula::Kind::Rescale)
        return a;
    if (formula.kind == CodeFormula::Kind::Multiply)
        return a * b;
    const Ints u = scaled(hn::ShiftLeftSame(a, formula.headroom), formula.left, rounding);
    const Ints v = scaled(hn::ShiftLeftSame(b, formula.headroom), formula.right, rounding);
    return formula.kind == CodeFormula::Kind::Add ? u + v : u - v;
}

} // namespace

// Parameters come by value: a byte store could alias anything behind a reference, and force it to be read again.
std::size_t formulaLoop(CodeFormula formula, Rounding rounding, ByteCodes a, ByteCodes b, OutputRange range,
                        std::span<std::uint8_t> result, ClipCounts& total)
{
    ClipCounts clipped;
    std::size_t i = 0;
    for (; i + lanes <= result.size(); i += lanes) {
        const Ints steps = scaled(unscaled(formula, load(a, i), load(b, i), rounding), formula.result, rounding);
        store(steps, all(range.zeroPoint), {range.lowest, range.highest}, &result[i], clipped);
    }
    total += clipped;
    return i;
}

std::size_t quantizeLoop(std::span<const float> values, ElementScales scales, Ties ties, CodeRange range,
                         std::span<std::uint8_t> result, ClipCounts& total)
{
    const auto limit = hn::Set(floats, 0x1p20F);
    const auto underHalf = hn::Set(floats, 0x1.fffffep-2F);
    ClipCounts clipped;
    std::size_t i = 0;
    for (; i + lanes <= result.size(); i += lanes) {
        auto steps = hn::LoadU(floats, &values[i]) / hn::LoadU(floats, &scales.scales[i]);
        steps = hn::Min(hn::Max(hn::IfThenZeroElse(hn::IsNaN(steps), steps), hn::Neg(limit)), limit);
        steps = ties == Ties::ToEven ? hn::Round(steps) : hn::Trunc(steps + hn::CopySign(underHalf, steps));
        store(hn::ConvertTo(ints, steps + hn::LoadU(floats, &scales.zeroPoints[i])), all(0), range, &result[i],
              clipped);
    }
    total += clipped;
    return i;
}

std::size_t dequantizeLoop(ByteCodes codes, ElementScales scales, std::span<float> result)
{
    std::size_t i = 0;
    for (; i + lanes <= result.size(); i += lanes) {
        const auto steps = hn::ConvertTo(floats, load(codes, i)) - hn::LoadU(floats, &scales.zeroPoints[i]);
        hn::StoreU(steps * hn::LoadU(floats, &scales.scales[i]), floats, &result[i]);
    }
    return i;
}

std::size_t addCodesLoop(ByteCodes codes, std::span<std::int32_t> sums)
{
    std::size_t i = 0;
    for (; i + lanes <= sums.size(); i += lanes)
        hn::StoreU(hn::LoadU(ints, &sums[i]) + load(codes, i), ints, &sums[i]);
    return i;
}

#endif
} // namespace layerscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace layerscope {

HWY_EXPORT(formulaLoop);
HWY_EXPORT(quantizeLoop);
HWY_EXPORT(dequantizeLoop);
HWY_EXPORT(addCodesLoop);

ClipCounts applyFormula(const CodeFormula& formula, Rounding rounding, const ByteCodes& a, const ByteCodes& b,
                        const OutputRange& range, std::span<std::uint8_t> result)
{
    ClipCounts clipped;
    std::size_t i = HWY_DYNAMIC_DISPATCH(formulaLoop)(formula, rounding, a, b, range, result, clipped);
    for (; i < result.size(); ++i)
        result[i] = static_cast<std::uint8_t>(range.store(formula.steps(a[i], b[i], rounding), clipped));
    return clipped;
}

ClipCounts quantizeBytes(std::span<const float> values, ElementScales scales, Ties ties, CodeRange range,
                         std::span<std::uint8_t> result)
{
    ClipCounts clipped;
    std::size_t i = HWY_DYNAMIC_DISPATCH(quantizeLoop)(values, scales, ties, range, result, clipped);
    for (; i < result.size(); ++i) {
        const OutputRange output{wholeSteps(scales.zeroPoints[i]), range.lowest, range.highest};
        result[i] = static_cast<std::uint8_t>(output.store(quantizedSteps(values[i], scales.scales[i], ties), clipped));
    }
    return clipped;
}

void dequantizeBytes(const ByteCodes& codes, ElementScales scales, std::span<float> result)
{
    for (std::size_t i = HWY_DYNAMIC_DISPATCH(dequantizeLoop)(codes, scales, result); i < result.size(); ++i)
        result[i] = (static_cast<float>(codes[i]) - scales.zeroPoints[i]) * scales.scales[i];
}

void sumColumns(const ByteCodes& codes, std::span<std::int32_t> sums)
{
    std::ranges::fill(sums, 0);
    for (std::size_t first = 0; first < codes.bytes.size(); first += sums.size()) {
        const ByteCodes row{codes.bytes.subspan(first), codes.isSigned, codes.zeroPoint};
        for (std::size_t i = HWY_DYNAMIC_DISPATCH(addCodesLoop)(row, sums); i < sums.size(); ++i)
            sums[i] = static_cast<std::int32_t>(std::int64_t{sums[i]} + row[i]);
    }
}

} // namespace layerscope
#endif
