#include "engine/kernels/movement/transpose.h"

#include "engine/kernels/simd_targets.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/kernels/movement/transpose.cpp"
#include <hwy/foreach_target.h>

#include "engine/kernels/simd_partial.h"

HWY_BEFORE_NAMESPACE();
namespace layerscope::HWY_NAMESPACE {
namespace {

constexpr std::int64_t cellBytes = 4;

void transposeOneByOne(const CellTransposition& matrix)
{
    for (std::int64_t row = 0; row < matrix.rows; ++row) {
        for (std::int64_t column = 0; column < matrix.columns; ++column) {
            std::memcpy(matrix.to + column * matrix.toStride + row * cellBytes,
                        matrix.from + row * matrix.fromStride + column * cellBytes, cellBytes);
        }
    }
}

#if HWY_TARGET == HWY_SCALAR
void transposeLoop(const CellTransposition& matrix)
{
    transposeOneByOne(matrix);
}
#else
using Cells = hn::ScalableTag<std::uint32_t>;
constexpr std::int64_t lanes = lanesOf<Cells>;

/// Four cells from each of every fourth row.
template <class D>
HWY_INLINE hn::Vec<D> loadQuartets(D d, const std::byte* from, std::int64_t stride)
{
    if constexpr (lanesOf<D> == 4) {
        return hn::LoadU(d, reinterpret_cast<const std::uint32_t*>(from));
    } else {
        const hn::Half<D> half;
        return hn::Combine(d, loadQuartets(half, from + lanesOf<D> / 2 * stride, stride),
                           loadQuartets(half, from, stride));
    }
}

/// Four columns of as many rows as a vector has lanes. Interleaving works within each quartet of lanes.
HWY_INLINE void transposeTile(const std::byte* from, std::int64_t fromStride, std::byte* to, std::int64_t toStride)
{
    const Cells d;
    hn::Vec<Cells> rows[4];
    HWY_UNROLL(4)
    for (int i = 0; i < 4; ++i)
        rows[i] = loadQuartets(d, from + i * fromStride, fromStride);
    const hn::Vec<Cells> even[] = {hn::InterleaveLower(d, rows[0], rows[2]), hn::InterleaveUpper(d, rows[0], rows[2])};
    const hn::Vec<Cells> odd[] = {hn::InterleaveLower(d, rows[1], rows[3]), hn::InterleaveUpper(d, rows[1], rows[3])};
    HWY_UNROLL(2)
    for (int i = 0; i < 2; ++i, to += 2 * toStride) {
        hn::StoreU(hn::InterleaveLower(d, even[i], odd[i]), d, reinterpret_cast<std::uint32_t*>(to));
        hn::StoreU(hn::InterleaveUpper(d, even[i], odd[i]), d, reinterpret_cast<std::uint32_t*>(to + toStride));
    }
}

void transposeLoop(const CellTransposition& matrix)
{
    // Few enough for the lines that they are written to to stay in the cache.
    constexpr std::int64_t columnsTogether = 64;
    const auto [from, fromStride, to, toStride, rows, columns] = matrix;
    if (rows < lanes || columns < 4)
        return transposeOneByOne(matrix);
    // The last tiles move back to fit, and copy some cells again.
    for (std::int64_t left = 0; left < columns; left += columnsTogether) {
        for (std::int64_t top = 0; top < rows; top += lanes) {
            const std::int64_t row = std::min(top, rows - lanes);
            for (std::int64_t next = left; next < std::min(left + columnsTogether, columns); next += 4) {
                const std::int64_t column = std::min(next, columns - 4);
                transposeTile(from + row * fromStride + column * cellBytes, fromStride,
                              to + column * toStride + row * cellBytes, toStride);
            }
        }
    }
}
#endif

} // namespace
} // namespace layerscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace layerscope {

HWY_EXPORT(transposeLoop);

void transposeCells(const CellTransposition& matrix)
{
    HWY_DYNAMIC_DISPATCH(transposeLoop)(matrix);
}

} // namespace layerscope
#endif
