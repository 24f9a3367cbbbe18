#include "engine/operators/shared/rearranging.h"

#include "engine/operators/shared/moving.h"
#include "model/graph/model_format.h"

#include <algorithm>

namespace layerscope {

Kernel prepareTranspose(const NodeView& node)
{
    const Shape& input = node.input(0).shape;
    Shape written = inputOrAttribute(node, 1, "perm");
    if (written.empty() && !node.hasInput(1)) {
        written = countingUpTo(input.size());
        std::ranges::reverse(written);
    }
    requireLength(written.size(), input.size(), "the permutation");
    const std::vector<std::size_t> axes = distinctAxes(input.size(), written);
    return copyingView(node, StridedView::of(input).permuted(Shape(axes.begin(), axes.end())));
}

Kernel prepareTile(const NodeView& node)
{
    const StridedView input = StridedView::of(node.input(0).shape);
    const Shape repeats = node.integers(1);
    requireLength(repeats.size(), input.shape.size(), "the repeats");
    StridedView view;
    Shape shape;
    for (std::size_t axis = 0; axis < repeats.size(); ++axis) {
        require(repeats[axis] >= 0, "axis {} is repeated {} times, expected 0 or more", axis, repeats[axis]);
        view.shape.insert(view.shape.end(), {repeats[axis], input.shape[axis]});
        view.strides.insert(view.strides.end(), {0, input.strides[axis]});
        shape.push_back(checkedProduct(repeats[axis], input.shape[axis]));
    }
    return copyingView(node, view, shape);
}

Kernel reversingSequences(const NodeView& node, const Shape& batchAndTimeAxes)
{
    const TensorSpec& input = node.input(0);
    const std::vector<std::size_t> axes = distinctAxes(input.rank(), batchAndTimeAxes);
    requireDimensions(node.input(1), {input.shape[axes[0]]}, "the lengths");
    return producing({input.type, input.shape}, [batchAxis = axes[0], timeAxis = axes[1]](Frame& frame) {
        Tensor result = frame.input(0).clone();
        const std::int64_t steps = result.shape()[timeAxis];
        std::int64_t batch = 0;
        for (const std::int64_t length : toIntegers(frame.input(1))) {
            require(length >= 0 && length <= steps, "a length is {}, expected 0 to {}", length, steps);
            const StridedView sequence = StridedView::of(result.shape()).sliced(batchAxis, batch++, 1);
            copyStrided(frame.input(0), sequence.sliced(timeAxis, length - 1, length, -1), result,
                        sequence.sliced(timeAxis, 0, length));
        }
        frame.setOutput(0, result);
    });
}

Kernel shuffling(const NodeView& node, const Shape& split, const Shape& order, Shape shape)
{
    return copyingView(node, StridedView::of(split).permuted(order), std::move(shape));
}

std::int64_t exactQuotient(std::int64_t size, std::int64_t block, std::string_view role)
{
    require(size % block == 0, "{} is {}, expected a multiple of {}", role, size, block);
    return size / block;
}

BlockedImage blockedImage(const NodeView& node, std::string_view attribute, bool inputIsDeeper)
{
    requireRank(node.input(0), 4, "the input");
    const auto [batches, channels, height, width] = imageSizeOf(node.input(0).shape, node.format().axisOrder);
    const std::int64_t block = node.attributes().integer(attribute);
    require(block > 0, "the block size is {}, expected 1 or more", block);
    // With this, no product of the sizes can overflow.
    checkedProduct(checkedProduct(block, block), std::max({channels, height, width}));
    if (inputIsDeeper)
        return {batches, height, width, exactQuotient(channels, block * block, "the depth"), block};
    return {batches, exactQuotient(height, block, "the height"), exactQuotient(width, block, "the width"), channels,
            block};
}

Placement placementOf(const Shape& input, const std::vector<Margins>& margins)
{
    Shape shape;
    for (std::size_t axis = 0; axis < input.size(); ++axis) {
        const auto [before, after, between] = margins[axis];
        require(between >= 0, "{} elements go between those of axis {}, expected 0 or more", between, axis);
        const std::int64_t spread =
            checkedSum(input[axis], checkedProduct(std::max<std::int64_t>(input[axis] - 1, 0), between));
        shape.push_back(checkedSum(checkedSum(spread, before), after));
        require(shape.back() >= 0, "margins of {} and {} leave axis {} with size {}, expected 0 or more", before, after,
                axis, shape.back());
    }
    Placement placement{shape, StridedView::of(input), StridedView::of(shape)};
    for (std::size_t axis = 0; axis < input.size(); ++axis) {
        const std::int64_t step = checkedSum(margins[axis].between, 1);
        const auto croppedBy = [&](std::int64_t margin) {
            return margin < 0 ? std::min(-(margin + 1) / step, input[axis] - 1) + 1 : 0;
        };
        const std::int64_t first = croppedBy(margins[axis].before);
        const std::int64_t count = std::max<std::int64_t>(input[axis] - first - croppedBy(margins[axis].after), 0);
        placement.from = placement.from.sliced(axis, first, count);
        placement.to = placement.to.sliced(axis, count > 0 ? margins[axis].before + first * step : 0, count, step);
    }
    return placement;
}

Kernel paddingWithConstant(const NodeView& node, const std::vector<Margins>& margins, std::size_t fillerPosition)
{
    const TensorSpec& input = node.input(0);
    if (node.hasInput(fillerPosition))
        requireOneElement(node.input(fillerPosition), input.type, "the padding value");
    const double value = node.attributes().number("value");
    const Tensor fallback = value == 0 ? zeroOfOutput(node) : scalarOf(input.type, value);
    const Placement placement = placementOf(input.shape, margins);
    return producing({input.type, placement.shape}, [=](Frame& frame) {
        const Tensor& given = frame.input(fillerPosition);
        frame.setOutput(0, placement.apply(frame.input(0), given ? given : fallback));
    });
}

Kernel paddingFromInside(const NodeView& node, const std::vector<Margins>& margins, Overhang mode)
{
    const Placement placement = placementOf(node.input(0).shape, margins);
    requireSomethingToRead(placement.from.shape, placement.shape);
    return producing({node.input(0).type, placement.shape}, [=](Frame& frame) {
        Tensor padded = copyOfView(frame.input(0), placement.from);
        for (std::size_t axis = margins.size(); axis-- > 0;) {
            const std::int64_t size = padded.shape()[axis];
            if (size == placement.shape[axis])
                continue;
            Shape positions = countingUpTo(placement.shape[axis]);
            for (std::int64_t& position : positions)
                position = foldedOnto(size, position - std::max<std::int64_t>(margins[axis].before, 0), mode);
            padded = takeAlong(padded, axis, positions);
        }
        frame.setOutput(0, padded);
    });
}

StridedView diagonalOf(const Shape& matrices, std::int64_t above)
{
    const std::int64_t rows = matrices[matrices.size() - 2];
    const std::int64_t columns = matrices.back();
    above = std::clamp(above, -rows, columns);
    StridedView view = StridedView::of(matrices);
    view.shape.pop_back();
    view.strides.pop_back();
    view.shape.back() = above < 0 ? std::min(rows + above, columns) : std::min(rows, columns - above);
    view.strides.back() = columns + 1;
    view.offset = above < 0 ? -above * columns : above;
    return view;
}

} // namespace layerscope
