#include "engine/kernels/tiles.h"

#include "engine/kernels/simd_targets.h"

#include <cstring>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/kernels/tiles.cpp"
#include <hwy/foreach_target.h>

#include "engine/kernels/simd_partial.h"

HWY_BEFORE_NAMESPACE();
namespace layerscope::HWY_NAMESPACE {
namespace {

using Floats = hn::ScalableTag<float>;
using Integers = hn::ScalableTag<std::int32_t>;

constexpr std::int64_t lanes = lanesOf<Floats>;
constexpr std::int64_t cellBytes = 4;
/// Six rows of this many vectors of sums, and one of weights, fit in the registers.
constexpr int widestBlock = lanes == 16 ? 4 : 2;

struct FloatSum {
    using D = Floats;
    using V = hn::Vec<D>;
    static constexpr int vectors = widestBlock;

    static HWY_INLINE V add(V input, V weights, V sum) { return hn::MulAdd(input, weights, sum); }
};

struct HalfSum : FloatSum {
    static constexpr int vectors = 1;

    /// Adding a number 2^13 times as large drops just the bits that float16 lacks, with ties to even.
    static HWY_INLINE V add(V input, V weights, V sum)
    {
        const D d;
        const V exact = hn::MulAdd(input, weights, sum);
        const V infinity = hn::Set(d, std::numeric_limits<float>::infinity());
        const V powerOfTwo = hn::Min(hn::Max(hn::And(exact, infinity), hn::Set(d, 0x1p-14F)), hn::Set(d, 0x1p16F));
        const V large = powerOfTwo * hn::Set(d, 0x1p13F);
        const V rounded = (hn::Abs(exact) + large) - large;
        return hn::CopySignToAbs(hn::IfThenElse(rounded > hn::Set(d, 65504.0F), infinity, rounded), exact);
    }
};

struct PairSum {
    using D = Integers;
    using V = hn::Vec<D>;
    static constexpr int vectors = widestBlock;

    static HWY_INLINE V pairProducts(V a, V b)
    {
#if HWY_TARGET == HWY_SCALAR
        const auto low = [](V pair) { return hn::ShiftRight<16>(hn::ShiftLeft<16>(pair)); };
        return low(a) * low(b) + hn::ShiftRight<16>(a) * hn::ShiftRight<16>(b);
#else
        const hn::Repartition<std::int16_t, D> halves;
        V second = hn::Zero(D());
        const V first =
            hn::ReorderWidenMulAccumulate(D(), hn::BitCast(halves, a), hn::BitCast(halves, b), hn::Zero(D()), second);
        return hn::RearrangeToOddPlusEven(first, second);
#endif
    }

    static HWY_INLINE V add(V input, V weights, V sum) { return sum + pairProducts(input, weights); }
};

struct SaturatedPairSum : PairSum {
    static constexpr int vectors = 1;

    static HWY_INLINE V add(V input, V weights, V sum)
    {
        return sum + hn::Min(hn::Max(pairProducts(input, weights), hn::Set(D(), -32768)), hn::Set(D(), 32767));
    }
};

template <class Sum>
using CellOf = hn::TFromD<typename Sum::D>;

template <class Cell>
HWY_INLINE const Cell* weightsOfColumn(const Cell* weights, std::int64_t depth, std::size_t column)
{
    return weights + column / panelWidth * panelWidth * depth + column % panelWidth;
}

/// The sums of `Rows` rows by `Vectors` vectors stay in registers from the first product to the last.
template <class Sum, int Rows, int Vectors>
HWY_NOINLINE void multiplyBlock(const ProductTile<CellOf<Sum>>& tile, std::int64_t row, std::int64_t column)
{
    using Cell = CellOf<Sum>;
    const typename Sum::D d;
    const std::int64_t depth = tile.depth;
    const std::int64_t inputStride = tile.inputStride * cellBytes;
    const std::int64_t outputStride = tile.outputStride;
    const std::int64_t columns = tile.columns - column;
    const std::byte* input = tile.input + row * inputStride;
    Cell* output = tile.output + row * outputStride + column;
    const auto widthOf = [columns](int v) { return v + 1 < Vectors ? lanes : columns - v * lanes; };

    const Cell* weights[Vectors];
    typename Sum::V sums[Rows][Vectors];
    HWY_UNROLL(4)
    for (int v = 0; v < Vectors; ++v) {
        weights[v] = weightsOfColumn(tile.weights, depth, column + v * lanes);
        const auto initial = loadUpTo(d, tile.initial + column + v * lanes, widthOf(v));
        HWY_UNROLL(6)
        for (int r = 0; r < Rows; ++r)
            sums[r][v] = initial;
    }
    for (std::int64_t k = 0; k < depth; ++k) {
        HWY_UNROLL(6)
        for (int r = 0; r < Rows; ++r) {
            Cell cell;
            std::memcpy(&cell, input + r * inputStride + k * cellBytes, cellBytes);
            HWY_UNROLL(4)
            for (int v = 0; v < Vectors; ++v)
                sums[r][v] = Sum::add(hn::Set(d, cell), hn::Load(d, weights[v] + k * panelWidth), sums[r][v]);
        }
    }
    HWY_UNROLL(6)
    for (int r = 0; r < Rows; ++r) {
        HWY_UNROLL(4)
        for (int v = 0; v < Vectors; ++v)
            storeUpTo(sums[r][v], d, output + r * outputStride + v * lanes, widthOf(v));
    }
}

/// Takes blocks of `Vectors` vectors while that many are left, then narrower ones.
template <class Sum, int Vectors = Sum::vectors>
void multiplyColumns(const ProductTile<CellOf<Sum>>& tile, std::int64_t column = 0)
{
    for (; column + (Vectors - 1) * lanes < tile.columns; column += Vectors * lanes) {
        std::int64_t row = 0;
        for (; row + 6 <= tile.rows; row += 6)
            multiplyBlock<Sum, 6, Vectors>(tile, row, column);
        for (; row + 2 <= tile.rows; row += 2)
            multiplyBlock<Sum, 2, Vectors>(tile, row, column);
        if (row < tile.rows)
            multiplyBlock<Sum, 1, Vectors>(tile, row, column);
    }
    if constexpr (Vectors > 1)
        multiplyColumns<Sum, Vectors / 2>(tile, column);
}

/// `Pixels` output pixels, which share each load of the weights. `Width` is `lanes`, or 0 for a row's last channels.
template <class Sum, class In, int Pixels, std::int64_t Width>
HWY_INLINE void convolvePixels(const DepthwiseRun<CellOf<Sum>>& run, std::int64_t pixel, std::int64_t channel,
                               typename Sum::V zeroPoint)
{
    const typename Sum::D d;
    const hn::Rebind<In, typename Sum::D> stored;
    const std::int64_t width = Width > 0 ? Width : run.channels - channel;
    const std::int64_t step = run.step * run.channels;
    const In* input = reinterpret_cast<const In*>(run.input) + pixel * step + channel;
    const auto* weights = weightsOfColumn(run.weights, run.depth, channel);

    typename Sum::V sums[Pixels];
    HWY_UNROLL(4)
    for (int p = 0; p < Pixels; ++p)
        sums[p] = loadUpTo(d, run.initial + channel, width);
    for (const WindowTap& tap : run.taps) {
        const auto weight = hn::Load(d, weights + tap.index * panelWidth);
        const In* first = input + tap.pixel * run.channels;
        HWY_UNROLL(4)
        for (int p = 0; p < Pixels; ++p) {
            const auto values = loadUpTo(stored, first + p * step, width);
            if constexpr (std::is_same_v<In, float>)
                sums[p] = Sum::add(values, weight, sums[p]);
            else
                sums[p] = Sum::add(hn::PromoteTo(d, values) - zeroPoint, weight, sums[p]);
        }
    }
    HWY_UNROLL(4)
    for (int p = 0; p < Pixels; ++p)
        storeUpTo(sums[p], d, run.output + (pixel + p) * run.channels + channel, width);
}

template <class Sum, class In, int Pixels>
HWY_INLINE void convolveChannels(const DepthwiseRun<CellOf<Sum>>& run, std::int64_t pixel, typename Sum::V zeroPoint)
{
    std::int64_t channel = 0;
    for (; channel + lanes <= run.channels; channel += lanes)
        convolvePixels<Sum, In, Pixels, lanes>(run, pixel, channel, zeroPoint);
    if (channel < run.channels)
        convolvePixels<Sum, In, Pixels, 0>(run, pixel, channel, zeroPoint);
}

/// Takes the run by value: stores could alias a reference, and every field would be read again after each.
template <class Sum, class In>
HWY_NOINLINE void convolveDepthwise(const DepthwiseRun<CellOf<Sum>> run, CellOf<Sum> zeroPoint = 0)
{
    const auto zero = hn::Set(typename Sum::D(), zeroPoint);
    std::int64_t pixel = 0;
    for (; pixel + 4 <= run.pixels; pixel += 4)
        convolveChannels<Sum, In, 4>(run, pixel, zero);
    for (; pixel < run.pixels; ++pixel)
        convolveChannels<Sum, In, 1>(run, pixel, zero);
}

template <class To>
void copyRows(const RowCopy copy, std::uint8_t flippedBits)
{
    const hn::ScalableTag<To> d;
    const hn::Rebind<std::uint8_t, decltype(d)> bytes;
    for (std::int64_t row = 0; row < copy.rows; ++row) {
        const auto* from = reinterpret_cast<const std::uint8_t*>(copy.from + row * copy.fromStride);
        To* to = reinterpret_cast<To*>(copy.to + row * copy.toStride);
        for (std::int64_t i = 0; i < copy.length; i += lanesOf<decltype(d)>) {
            const auto values = loadUpTo(bytes, from + i, copy.length - i);
            if constexpr (sizeof(To) == 1)
                storeUpTo(values, d, to + i, copy.length - i);
            else
                storeUpTo(hn::PromoteTo(d, hn::Xor(values, hn::Set(bytes, flippedBits))), d, to + i, copy.length - i);
        }
    }
}

void multiplyFloats(const ProductTile<float>& tile, bool halfAccumulators)
{
    halfAccumulators ? multiplyColumns<HalfSum>(tile) : multiplyColumns<FloatSum>(tile);
}

void multiplyPairs(const ProductTile<std::int32_t>& tile, bool saturatePairs)
{
    saturatePairs ? multiplyColumns<SaturatedPairSum>(tile) : multiplyColumns<PairSum>(tile);
}

void convolveFloats(const DepthwiseRun<float>& run, bool halfAccumulators)
{
    halfAccumulators ? convolveDepthwise<HalfSum, float>(run) : convolveDepthwise<FloatSum, float>(run);
}

void convolveCodes(const DepthwiseRun<std::int32_t>& run, ElementType type, std::int32_t zeroPoint)
{
    if (type == ElementType::Int8)
        convolveDepthwise<PairSum, std::int8_t>(run, zeroPoint);
    else if (type == ElementType::UInt8)
        convolveDepthwise<PairSum, std::uint8_t>(run, zeroPoint);
    else
        convolveDepthwise<PairSum, std::int16_t>(run, zeroPoint);
}

void stage(const RowCopy& copy, ElementType type)
{
    if (type == ElementType::Int8 || type == ElementType::UInt8)
        copyRows<std::uint16_t>(copy, type == ElementType::Int8 ? 0x80 : 0);
    else
        copyRows<std::uint8_t>(copy, 0);
}

bool hasFusedMultiplyAdd()
{
    return HWY_NATIVE_FMA != 0;
}

} // namespace
} // namespace layerscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace layerscope {

HWY_EXPORT(multiplyFloats);
HWY_EXPORT(multiplyPairs);
HWY_EXPORT(convolveFloats);
HWY_EXPORT(convolveCodes);
HWY_EXPORT(stage);
HWY_EXPORT(hasFusedMultiplyAdd);

void multiplyTile(const ProductTile<float>& tile, bool halfAccumulators)
{
    HWY_DYNAMIC_DISPATCH(multiplyFloats)(tile, halfAccumulators);
}

void multiplyTile(const ProductTile<std::int32_t>& tile, bool saturatePairs)
{
    HWY_DYNAMIC_DISPATCH(multiplyPairs)(tile, saturatePairs);
}

void convolveRun(const DepthwiseRun<float>& run, bool halfAccumulators)
{
    HWY_DYNAMIC_DISPATCH(convolveFloats)(run, halfAccumulators);
}

void convolveRun(const DepthwiseRun<std::int32_t>& run, ElementType inputType, std::int32_t zeroPoint)
{
    HWY_DYNAMIC_DISPATCH(convolveCodes)(run, inputType, zeroPoint);
}

void stageRows(const RowCopy& copy, ElementType type)
{
    HWY_DYNAMIC_DISPATCH(stage)(copy, type);
}

bool fusesMultiplyAdd()
{
    return HWY_DYNAMIC_DISPATCH(hasFusedMultiplyAdd)();
}

} // namespace layerscope
#endif
