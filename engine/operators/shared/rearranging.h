#pragma once

#include "engine/kernels/fixed_point.h"
#include "engine/kernels/movement/blocks.h"
#include "engine/kernels/movement/resample.h"
#include "engine/kernels/movement/strided_copy.h"
#include "engine/operators/shared/operator.h"

/// Operators that transpose, repeat, shuffle and pad.
namespace layerscope {

Kernel prepareTranspose(const NodeView& node);
Kernel prepareTile(const NodeView& node);
Kernel reversingSequences(const NodeView& node, const Shape& batchAndTimeAxes);

/// Reshape, transpose, reshape.
Kernel shuffling(const NodeView& node, const Shape& split, const Shape& order, Shape shape);
std::int64_t exactQuotient(std::int64_t size, std::int64_t block, std::string_view role);

/// The sizes of the smaller, deeper one of two images, of which each pixel is a square block of the other.
struct BlockedImage {
    std::int64_t batches, height, width, channelsOfLarger, block;
};

BlockedImage blockedImage(const NodeView& node, std::string_view attribute, bool inputIsDeeper);

/// Positions added to an axis. `before` and `after` crop if they are negative.
struct Margins {
    std::int64_t before = 0;
    std::int64_t after = 0;
    std::int64_t between = 0;
};

/// Where an input lands in its padded form.
struct Placement {
    Shape shape;
    StridedView from;
    StridedView to;

    Tensor apply(const Tensor& input, const Tensor& filler) const
    {
        Tensor padded = Tensor::uninitialized({input.type(), shape});
        fillWith(padded, filler);
        copyStrided(input, from, padded, to);
        return padded;
    }
};

Placement placementOf(const Shape& input, const std::vector<Margins>& margins);

/// The filler is the input at `fillerPosition` if the node has it.
Kernel paddingWithConstant(const NodeView& node, const std::vector<Margins>& margins, std::size_t fillerPosition);
Kernel paddingFromInside(const NodeView& node, const std::vector<Margins>& margins, Overhang mode);

/// Diagonal `above` of each matrix in the last two axes.
StridedView diagonalOf(const Shape& matrices, std::int64_t above);

} // namespace layerscope
