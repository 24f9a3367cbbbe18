#pragma once

#include "engine/kernels/arithmetic.h"
#include "model/tensor/tensor.h"

#include <array>
#include <functional>
#include <span>

/// The two ways in which element-wise and reducing kernels see a tensor: as blocks, and as rows. Both are contiguous,
/// so no kernel knows of shapes.
namespace layerscope {

/// NumPy's rule. Throws if the shapes do not fit.
Shape commonShape(const Shape& a, const Shape& b);

/// A stretch of the output, and as many elements of each input, already broadcast.
struct Block {
    static constexpr std::size_t mostInputs = 3;
    /// Few enough for all operands to stay in the first-level cache.
    static constexpr std::int64_t mostElements = 2048;

    std::array<const void*, mostInputs> inputs{};
    void* output = nullptr;
    std::size_t count = 0;

    template <class T>
    std::span<const T> in(std::size_t position) const
    {
        return {static_cast<const T*>(inputs[position]), count};
    }

    template <class T>
    std::span<T> out() const
    {
        return {static_cast<T*>(output), count};
    }
};

/// What a kernel may use while it runs, and where it counts what it clips.
struct Workers {
    int threads;
    ClipCounts& clipped;
};

/// A tensor of the inputs' common shape, filled block by block.
Tensor mapBlocks(const Tensors& inputs, ElementType type, Workers workers,
                 const std::function<void(const Block&, ClipCounts&)>& fill);

/// A shape seen as rows: one for each position of the other axes, holding the elements along the chosen ones.
class RowLayout {
public:
    /// Axes may be negative or repeated. Throws if one is outside the rank.
    RowLayout(Shape shape, const std::vector<std::int64_t>& axes);
    /// Along `axis` and all after it.
    static RowLayout from(const Shape& shape, std::int64_t axis);

    std::int64_t count() const { return m_count; }
    std::int64_t length() const { return m_length; }
    /// Without the chosen axes, or with 1 in their place.
    Shape reducedShape(bool keepAxes) const;
    /// The distance between neighbours in a row, or 0 if that is not the same throughout.
    std::int64_t stride() const;

    /// As [count, length]. Shares the values if they are in that order already.
    Tensor gather(const Tensor& tensor) const;
    /// The inverse of `gather`.
    Tensor scatter(const Tensor& rows) const;

    /// Calls `visit` with the number of each row that has elements.
    void forEachRow(Workers workers, const std::function<void(std::int64_t, ClipCounts&)>& visit) const;

    template <class T>
    std::span<T> row(std::span<T> rows, std::int64_t index) const
    {
        return rows.subspan(index * m_length, m_length);
    }

private:
    Shape m_shape;
    std::vector<bool> m_chosen;
    /// The other axes, then the chosen ones.
    Shape m_order;
    std::int64_t m_count = 1;
    std::int64_t m_length = 1;
};

} // namespace layerscope
