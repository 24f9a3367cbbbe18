#include "engine/kernels/movement/blocks.h"

#include "engine/kernels/movement/strided_copy.h"
#include "engine/kernels/parallel.h"
#include "model/base/error.h"
#include "model/base/limits.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <numeric>

namespace layerscope {
namespace {

/// With fewer elements, waking a thread costs more than it saves.
constexpr std::int64_t elementsPerTask = 32 * Block::mostElements;

/// Fills `count` elements with copies of one.
void repeat(const std::byte* element, std::int64_t size, std::int64_t count, std::byte* target)
{
    if (std::array<std::uint32_t, 16> line{}; size == sizeof(line[0]) && count >= std::ssize(line)) {
        std::uint32_t bits = 0;
        std::memcpy(&bits, element, sizeof(bits));
        line.fill(bits);
        for (std::int64_t done = 0; done < count; done += std::ssize(line))
            std::memcpy(target + std::min(done, count - std::ssize(line)) * size, line.data(), sizeof(line));
        return;
    }
    std::memcpy(target, element, size);
    for (std::int64_t done = 1; done < count; done *= 2)
        std::memcpy(target + done * size, target, std::min(done, count - done) * size);
}

/// Reads a tensor as if it had been broadcast to a shape, which has elements.
class BroadcastReader {
public:
    BroadcastReader(const Tensor& source, const Shape& shape) : m_source(source)
    {
        if (source.shape() == shape)
            return;
        const Shape strides = StridedView::of(source.shape()).broadcastTo(shape).strides;
        for (std::size_t axis = shape.size(); axis-- > 0;) {
            if (shape[axis] == 1)
                continue;
            if (!m_axes.empty() && strides[axis] == m_axes.back().size * m_axes.back().stride)
                m_axes.back().size *= shape[axis];
            else
                m_axes.push_back({shape[axis], strides[axis]});
        }
    }

    /// Valid until the next call. No block may be longer than the first.
    const std::byte* block(std::int64_t first, std::int64_t count)
    {
        if (m_axes.empty() || (m_axes.size() == 1 && m_axes[0].stride == 1))
            return m_source.bytes().data() + first * sizeOf(m_source.type());
        // What repeats, such as a bias, is laid out once, at a length that serves a block wherever that starts.
        const std::int64_t period = m_source.count();
        const bool repeats = period == 1 || (m_axes.size() == 2 && m_axes[0].stride == 1 && period <= 2 * count);
        if (!m_scratch) {
            m_scratch = Tensor::uninitialized({m_source.type(), {repeats ? count + period - 1 : count}});
            m_isLaidOut = repeats;
            if (repeats)
                copy(0, m_scratch.count(), m_scratch.writableBytes().data());
        }
        if (m_isLaidOut)
            return m_scratch.bytes().data() + first % period * sizeOf(m_source.type());
        copy(first, count, m_scratch.writableBytes().data());
        return m_scratch.bytes().data();
    }

private:
    struct Axis {
        std::int64_t size;
        std::int64_t stride;
    };

    void copy(std::int64_t first, std::int64_t count, std::byte* target) const
    {
        const auto size = static_cast<std::int64_t>(sizeOf(m_source.type()));
        const std::byte* source = m_source.bytes().data();
        std::array<std::int64_t, limits::rank> position{};
        std::int64_t offset = 0;
        for (std::size_t i = 0; i < m_axes.size(); first /= m_axes[i++].size) {
            position[i] = first % m_axes[i].size;
            offset += position[i] * m_axes[i].stride;
        }
        while (count > 0) {
            const std::int64_t length = std::min(count, m_axes[0].size - position[0]);
            if (m_axes[0].stride == 0)
                repeat(source + offset * size, size, length, target);
            else
                std::memcpy(target, source + offset * size, length * size);
            target += length * size;
            count -= length;
            offset -= std::exchange(position[0], 0) * m_axes[0].stride;
            for (std::size_t i = 1; i < m_axes.size(); ++i) {
                offset += m_axes[i].stride;
                if (++position[i] < m_axes[i].size)
                    break;
                offset -= std::exchange(position[i], 0) * m_axes[i].stride;
            }
        }
    }

    const Tensor& m_source;
    /// Innermost first, with neighbours merged where they can be. The first stride is 0 or 1. A whole tensor has none.
    std::vector<Axis> m_axes;
    Tensor m_scratch;
    bool m_isLaidOut = false;
};

void shareOut(std::int64_t count, std::int64_t leastShare, Workers workers,
              const std::function<void(std::int64_t, std::int64_t, ClipCounts&)>& work)
{
    std::mutex counting;
    parallelFor(workers.threads, count, leastShare, [&](std::int64_t first, std::int64_t last) {
        ClipCounts clipped;
        work(first, last, clipped);
        const std::scoped_lock lock(counting);
        workers.clipped += clipped;
    });
}

} // namespace

Shape commonShape(const Shape& a, const Shape& b)
{
    Shape result = a.size() >= b.size() ? a : b;
    const Shape& shorter = a.size() >= b.size() ? b : a;
    auto size = result.end() - std::ssize(shorter);
    for (const std::int64_t other : shorter) {
        if (*size != other && *size != 1 && other != 1)
            fail("shapes {} and {} do not broadcast, expected sizes that are equal or 1", shapeText(a), shapeText(b));
        *size = *size == 1 ? other : *size;
        ++size;
    }
    return result;
}

Tensor mapBlocks(const Tensors& inputs, ElementType type, Workers workers,
                 const std::function<void(const Block&, ClipCounts&)>& fill)
{
    Shape shape;
    for (const Tensor& input : inputs)
        shape = commonShape(shape, input.shape());
    Tensor result = Tensor::uninitialized({type, shape});
    if (result.count() == 0)
        return result;

    std::byte* target = result.writableBytes().data();
    shareOut(result.count(), elementsPerTask, workers, [&](std::int64_t first, std::int64_t last, ClipCounts& clipped) {
        std::vector<BroadcastReader> readers;
        readers.reserve(inputs.size());
        for (const Tensor& input : inputs)
            readers.emplace_back(input, shape);
        for (; first < last; first += Block::mostElements) {
            const std::int64_t count = std::min(Block::mostElements, last - first);
            Block block{.output = target + first * sizeOf(type), .count = static_cast<std::size_t>(count)};
            for (std::size_t i = 0; i < readers.size(); ++i)
                block.inputs.at(i) = readers[i].block(first, count);
            fill(block, clipped);
        }
    });
    return result;
}

RowLayout::RowLayout(Shape shape, const std::vector<std::int64_t>& axes)
    : m_shape(std::move(shape)), m_chosen(m_shape.size())
{
    for (const std::int64_t axis : axes)
        m_chosen[unsignedAxis(m_shape.size(), axis)] = true;
    for (const bool chosen : {false, true}) {
        std::int64_t& product = chosen ? m_length : m_count;
        for (std::size_t axis = 0; axis < m_shape.size(); ++axis) {
            if (m_chosen[axis] != chosen)
                continue;
            m_order.push_back(static_cast<std::int64_t>(axis));
            product = checkedProduct(product, m_shape[axis]);
        }
    }
}

RowLayout RowLayout::from(const Shape& shape, std::int64_t axis)
{
    const std::size_t first = unsignedAxis(shape.size(), axis);
    std::vector<std::int64_t> axes(shape.size() - first);
    std::iota(axes.begin(), axes.end(), first);
    return {shape, axes};
}

Shape RowLayout::reducedShape(bool keepAxes) const
{
    Shape result;
    for (std::size_t axis = 0; axis < m_shape.size(); ++axis) {
        if (keepAxes || !m_chosen[axis])
            result.push_back(m_chosen[axis] ? 1 : m_shape[axis]);
    }
    return result;
}

std::int64_t RowLayout::stride() const
{
    const std::size_t first = std::ranges::find(m_chosen, true) - m_chosen.begin();
    std::size_t end = first;
    while (end < m_shape.size() && m_chosen[end])
        ++end;
    return elementsBetween(m_shape, first, end) == m_length ? elementsBetween(m_shape, end, m_shape.size()) : 0;
}

Tensor RowLayout::gather(const Tensor& tensor) const
{
    return (stride() == 1 ? tensor : transposed(tensor, m_order)).reshaped({m_count, m_length});
}

Tensor RowLayout::scatter(const Tensor& rows) const
{
    if (stride() == 1)
        return rows.reshaped(m_shape);
    Shape gathered;
    Shape inverse(m_order.size());
    for (const std::int64_t axis : m_order) {
        inverse[axis] = std::ssize(gathered);
        gathered.push_back(m_shape[axis]);
    }
    return transposed(rows.reshaped(gathered), inverse);
}

void RowLayout::forEachRow(Workers workers, const std::function<void(std::int64_t, ClipCounts&)>& visit) const
{
    if (m_length == 0 || m_count == 0)
        return;
    shareOut(m_count, elementsPerTask / m_length + 1, workers,
             [&](std::int64_t first, std::int64_t last, ClipCounts& clipped) {
                 for (std::int64_t index = first; index < last; ++index)
                     visit(index, clipped);
             });
}

} // namespace layerscope
