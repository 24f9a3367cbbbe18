#pragma once

#include "engine/kernels/movement/strided_copy.h"
#include "engine/operators/shared/operator.h"
#include "model/tensor/convert.h"

/// Operators that gather and scatter by indices.
namespace layerscope {

/// Checks an index, and counts a negative one from the end where that is allowed.
struct IndexRule {
    bool allowsNegative = false;

    std::int64_t operator()(std::int64_t index, std::int64_t size) const
    {
        const std::int64_t lowest = allowsNegative ? -size : 0;
        require(index >= lowest && index < size, "an index is {}, expected {} to {}", index, lowest, size - 1);
        return index < 0 ? index + size : index;
    }

    Shape along(const Tensor& indices, std::int64_t size) const
    {
        Shape positions = toIntegers(indices);
        for (std::int64_t& position : positions)
            position = (*this)(position, size);
        return positions;
    }
};

Kernel gatheringAlongAxis(const NodeView& node, IndexRule rule);

template <bool allowsNegative>
Kernel prepareGather(const NodeView& node)
{
    return gatheringAlongAxis(node, {allowsNegative});
}

/// Reads a tensor as `rows` rows, and turns an index tensor into one row number for each place that it names.
struct Addressing {
    std::int64_t rows = 0;
    std::int64_t width = 1;
    /// Of all the addressed elements together.
    Shape shape;
    std::function<Shape(const Tensor& indices)> rowsOf;
};

/// The last axis of the indices holds coordinates on the leading axes that follow the batch axes.
Addressing byCoordinates(IndexRule rule, const Shape& input, const TensorSpec& indices, std::size_t batchAxes);
Kernel gathering(const NodeView& node, const Addressing& addressing);
Kernel gatheringByCoordinates(const NodeView& node, IndexRule rule);

template <bool allowsNegative>
Kernel prepareGatherNd(const NodeView& node)
{
    return gatheringByCoordinates(node, {allowsNegative});
}

enum class Merge : std::uint8_t { Replace, Add, Multiply, Maximum, Minimum, Mean };

/// Row i of the updates goes to row `rows[i]` of the target.
void scatterRows(const Tensor& updates, const Shape& rows, Merge merge, Tensor& target);

/// Gives the values for "off" and "on".
using MarkValues = std::pair<Tensor, Tensor> (*)(const Frame&);

/// An index beyond the depth marks nothing.
Kernel markingOneHot(const NodeView& node, std::int64_t writtenAxis, IndexRule rule, MarkValues valuesOf);

} // namespace layerscope
