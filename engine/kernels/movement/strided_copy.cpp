#include "engine/kernels/movement/strided_copy.h"

#include "engine/kernels/movement/transpose.h"
#include "model/base/error.h"

#include <algorithm>
#include <cstring>

namespace layerscope {
namespace {

/// A tile of this many rows and columns stays in the first-level cache on both sides of a transpose.
constexpr std::int64_t tileSide = 32;

/// Steps are in bytes.
struct CopyLoop {
    std::int64_t count = 1;
    std::int64_t sourceStep = 0;
    std::int64_t targetStep = 0;
};

/// Runs of contiguous bytes, copied plane by plane.
struct CopyPlan {
    StridedView sourcePlanes;
    StridedView targetPlanes;
    CopyLoop rows;
    CopyLoop columns;
    std::int64_t runBytes = 0;
};

/// Calls `work` with the size as a compile-time constant where that turns a memcpy into one move.
template <class Work>
void withRunSize(std::int64_t bytes, Work work)
{
    switch (bytes) {
    case 1: return work(std::integral_constant<std::int64_t, 1>());
    case 2: return work(std::integral_constant<std::int64_t, 2>());
    case 4: return work(std::integral_constant<std::int64_t, 4>());
    case 8: return work(std::integral_constant<std::int64_t, 8>());
    default: return work(bytes);
    }
}

void requireInside(const StridedView& view, const Tensor& tensor)
{
    std::int64_t lowest = view.offset;
    std::int64_t highest = view.offset;
    for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
        std::int64_t& end = view.strides[axis] < 0 ? lowest : highest;
        end = checkedSum(end, checkedProduct(view.strides[axis], view.shape[axis] - 1));
    }
    require(lowest >= 0 && highest < tensor.count(), "elements {} to {} are wanted, but the tensor has {}", lowest,
            highest, tensor.count());
}

/// Neighbouring axes that both views walk as one become one loop.
std::vector<CopyLoop> coalescedLoops(const StridedView& from, const StridedView& to, std::int64_t elementBytes)
{
    std::vector<CopyLoop> loops;
    for (std::size_t axis = 0; axis < from.shape.size(); ++axis) {
        if (from.shape[axis] == 1)
            continue;
        CopyLoop loop{from.shape[axis], from.strides[axis] * elementBytes, to.strides[axis] * elementBytes};
        if (!loops.empty() && loops.back().sourceStep == loop.count * loop.sourceStep &&
            loops.back().targetStep == loop.count * loop.targetStep) {
            loop.count *= loops.back().count;
            loops.pop_back();
        }
        loops.push_back(loop);
    }
    return loops;
}

CopyPlan planCopy(const StridedView& from, const StridedView& to, std::int64_t elementBytes)
{
    std::vector<CopyLoop> loops = coalescedLoops(from, to, elementBytes);
    CopyPlan plan{.sourcePlanes = {.offset = from.offset * elementBytes},
                  .targetPlanes = {.offset = to.offset * elementBytes},
                  .runBytes = elementBytes};
    if (!loops.empty() && loops.back().sourceStep == elementBytes && loops.back().targetStep == elementBytes) {
        plan.runBytes *= loops.back().count;
        loops.pop_back();
    }
    if (!loops.empty()) {
        plan.columns = loops.back();
        loops.pop_back();
    }
    if (!loops.empty()) {
        // The columns follow the target, so the rows follow the source.
        const auto nearest =
            std::ranges::min_element(loops, {}, [](CopyLoop loop) { return std::abs(loop.sourceStep); });
        plan.rows = *nearest;
        loops.erase(nearest);
    }
    if (plan.columns.count < 8 && plan.rows.count > plan.columns.count)
        std::swap(plan.rows, plan.columns);
    for (const CopyLoop& loop : loops) {
        plan.sourcePlanes.shape.push_back(loop.count);
        plan.sourcePlanes.strides.push_back(loop.sourceStep);
        plan.targetPlanes.strides.push_back(loop.targetStep);
    }
    plan.targetPlanes.shape = plan.sourcePlanes.shape;
    return plan;
}

template <class Size>
void copyPlane(const std::byte* source, std::byte* target, CopyLoop rows, CopyLoop columns, Size runBytes)
{
    if (runBytes == 4 && rows.sourceStep == 4 && columns.targetStep == 4)
        return transposeCells({source, columns.sourceStep, target, rows.targetStep, columns.count, rows.count});
    for (std::int64_t top = 0; top < rows.count; top += tileSide) {
        const std::int64_t bottom = std::min(top + tileSide, rows.count);
        for (std::int64_t left = 0; left < columns.count; left += tileSide) {
            const std::int64_t width = std::min(tileSide, columns.count - left);
            for (std::int64_t row = top; row < bottom; ++row) {
                const std::byte* from = source + row * rows.sourceStep + left * columns.sourceStep;
                std::byte* to = target + row * rows.targetStep + left * columns.targetStep;
#pragma GCC unroll 4
                for (std::int64_t column = 0; column < width; ++column)
                    std::memcpy(to + column * columns.targetStep, from + column * columns.sourceStep, runBytes);
            }
        }
    }
}

} // namespace

StridedView StridedView::of(const Shape& dense)
{
    elementCount(dense); // refuses a shape whose offsets would overflow
    return {dense, denseStrides(dense)};
}

StridedView StridedView::permuted(std::span<const std::int64_t> order) const
{
    StridedView view{.offset = offset};
    for (const std::int64_t axis : order) {
        view.shape.push_back(shape[axis]);
        view.strides.push_back(strides[axis]);
    }
    return view;
}

StridedView StridedView::sliced(std::size_t axis, std::int64_t first, std::int64_t count, std::int64_t step) const
{
    StridedView view = *this;
    view.shape[axis] = count;
    // What is never stepped to may lie anywhere, and must not overflow.
    view.offset += count > 0 ? first * strides[axis] : 0;
    view.strides[axis] *= count > 1 ? step : 0;
    return view;
}

StridedView StridedView::broadcastTo(const Shape& target) const
{
    StridedView view{target, Shape(target.size()), offset};
    for (std::size_t back = 1; back <= shape.size(); ++back) {
        const std::int64_t size = shape[shape.size() - back];
        if (back > target.size() || (size != 1 && size != target[target.size() - back]))
            fail("the shape {} cannot be broadcast to {}", shapeText(shape), shapeText(target));
        view.strides[target.size() - back] = size == 1 ? 0 : strides[shape.size() - back];
    }
    return view;
}

std::int64_t offsetAt(const StridedView& view, std::int64_t element)
{
    std::int64_t offset = view.offset;
    for (std::size_t axis = view.shape.size(); axis-- > 0; element /= view.shape[axis])
        offset += element % view.shape[axis] * view.strides[axis];
    return offset;
}

void copyStrided(const Tensor& source, const StridedView& from, Tensor& target, const StridedView& to)
{
    if (from.shape != to.shape || source.type() != target.type()) {
        fail("found {} of shape {}, expected {} of shape {}", nameOf(source.type()), shapeText(from.shape),
             nameOf(target.type()), shapeText(to.shape));
    }
    if (elementCount(from.shape) == 0)
        return;
    requireInside(from, source);
    requireInside(to, target);

    const CopyPlan plan = planCopy(from, to, static_cast<std::int64_t>(sizeOf(source.type())));
    std::vector<std::int64_t> targetStarts;
    plan.targetPlanes.forEach([&](std::int64_t start) { targetStarts.push_back(start); });
    const std::byte* sourceBytes = source.bytes().data();
    std::byte* targetBytes = target.writableBytes().data();
    withRunSize(plan.runBytes, [&](auto runBytes) {
        auto targetStart = targetStarts.begin();
        plan.sourcePlanes.forEach([&](std::int64_t start) {
            copyPlane(sourceBytes + start, targetBytes + *targetStart++, plan.rows, plan.columns, runBytes);
        });
    });
}

Tensor copyOfView(const Tensor& source, const StridedView& view)
{
    Tensor copy = Tensor::uninitialized({source.type(), view.shape});
    copyStrided(source, view, copy, StridedView::of(view.shape));
    return copy;
}

Tensor transposed(const Tensor& source, const Shape& order)
{
    return copyOfView(source, StridedView::of(source.shape()).permuted(order));
}

void fillWith(Tensor& target, const Tensor& value)
{
    const std::span<const std::byte> element = value.bytes();
    const bool oneByteRepeated = std::ranges::adjacent_find(element, std::not_equal_to()) == element.end();
    if (oneByteRepeated && value.count() == 1 && value.type() == target.type())
        std::memset(target.writableBytes().data(), static_cast<int>(element.front()), target.bytes().size());
    else
        fillWith(target, StridedView::of(target.shape()), value);
}

void fillWith(Tensor& target, const StridedView& part, const Tensor& value)
{
    copyStrided(value, StridedView().broadcastTo(part.shape), target, part);
}

Tensor takeAlong(const Tensor& source, std::size_t axis, std::span<const std::int64_t> indices, std::int64_t batches)
{
    Shape shape = source.shape();
    const std::int64_t perBatch = batches > 0 ? std::ssize(indices) / batches : 0;
    shape[axis] = perBatch;
    Tensor taken = Tensor::uninitialized({source.type(), shape});
    if (taken.count() == 0)
        return taken;

    const std::int64_t slabs = elementsBetween(shape, 0, axis);
    const std::int64_t slabBytes = source.byteSize() / slabs;
    std::byte* to = taken.writableBytes().data();
    withRunSize(slabBytes / source.shape()[axis], [&](auto runBytes) {
        for (std::int64_t slab = 0; slab < slabs; ++slab) {
            const std::byte* from = source.bytes().data() + slab * slabBytes;
            for (const std::int64_t index : indices.subspan(slab / (slabs / batches) * perBatch, perBatch)) {
                std::memcpy(to, from + index * runBytes, runBytes);
                to += runBytes;
            }
        }
    });
    return taken;
}

} // namespace layerscope
