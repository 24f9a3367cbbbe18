#include "engine/kernels/movement/resample.h"
#include "engine/operators/families.h"
#include "engine/operators/moving.h"
#include "model/tensor/convert.h"

#include <algorithm>

namespace layerscope {
namespace {

Kernel prepareTranspose(const NodeView& node)
{
    const Shape& input = node.input(0).shape;
    Shape written = inputOrAttribute(node, 1, "perm");
    if (written.empty() && !node.isTfLite()) {
        written = countingUpTo(input.size());
        std::ranges::reverse(written);
    }
    requireLength(written.size(), input.size(), "the permutation");
    const std::vector<std::size_t> axes = distinctAxes(input.size(), written);
    return copyingView(node, StridedView::of(input).permuted(Shape(axes.begin(), axes.end())));
}

Kernel prepareBroadcastTo(const NodeView& node)
{
    return copyingView(node, StridedView::of(node.input(0).shape).broadcastTo(node.integers(1)));
}

Kernel prepareExpand(const NodeView& node)
{
    const Shape& input = node.input(0).shape;
    return copyingView(node, StridedView::of(input).broadcastTo(commonShape(input, node.integers(1))));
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

Kernel prepareReverse(const NodeView& node)
{
    StridedView view = StridedView::of(node.input(0).shape);
    for (const std::size_t axis : distinctAxes(view.shape.size(), node.integers(1)))
        view = view.sliced(axis, view.shape[axis] - 1, view.shape[axis], -1);
    return copyingView(node, view);
}

Kernel prepareReverseSequence(const NodeView& node)
{
    const TensorSpec& input = node.input(0);
    const Attributes& options = node.attributes();
    const std::vector<std::size_t> axes = distinctAxes(
        input.rank(), node.isTfLite() ? Shape{options.integer("batch_dim"), options.integer("seq_dim")}
                                      : Shape{options.integer("batch_axis", 1), options.integer("time_axis")});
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

/// Reshape, transpose, reshape.
Kernel shuffling(const NodeView& node, const Shape& split, const Shape& order, Shape shape)
{
    return copyingView(node, StridedView::of(split).permuted(order), std::move(shape));
}

std::int64_t exactQuotient(std::int64_t size, std::int64_t block, std::string_view role)
{
    require(size % block == 0, "{} is {}, expected a multiple of {}", role, size, block);
    return size / block;
}

/// TFLite's images are NHWC and ONNX's NCHW.
struct BlockedImage {
    std::int64_t batches, height, width, depth, block;
};

BlockedImage blockedImage(const NodeView& node)
{
    requireRank(node.input(0), 4, "the input");
    const Shape& s = node.input(0).shape;
    const std::int64_t block = node.attributes().integer(node.isTfLite() ? "block_size" : "blocksize");
    require(block > 0, "the block size is {}, expected 1 or more", block);
    return node.isTfLite() ? BlockedImage{s[0], s[1], s[2], s[3], block} : BlockedImage{s[0], s[2], s[3], s[1], block};
}

Kernel prepareDepthToSpace(const NodeView& node)
{
    const auto [n, h, w, depth, b] = blockedImage(node);
    const std::int64_t c = exactQuotient(depth, checkedProduct(b, b), "the depth");
    const std::int64_t height = checkedProduct(h, b);
    const std::int64_t width = checkedProduct(w, b);
    if (node.isTfLite())
        return shuffling(node, {n, h, w, b, b, c}, {0, 1, 3, 2, 4, 5}, {n, height, width, c});
    if (choiceOf(node, "mode", {"DCR", "CRD"}) == 0)
        return shuffling(node, {n, b, b, c, h, w}, {0, 3, 4, 1, 5, 2}, {n, c, height, width});
    return shuffling(node, {n, c, b, b, h, w}, {0, 1, 4, 2, 5, 3}, {n, c, height, width});
}

Kernel prepareSpaceToDepth(const NodeView& node)
{
    const auto [n, height, width, c, b] = blockedImage(node);
    const std::int64_t h = exactQuotient(height, b, "the height");
    const std::int64_t w = exactQuotient(width, b, "the width");
    const std::int64_t depth = checkedProduct(c, checkedProduct(b, b));
    if (node.isTfLite())
        return shuffling(node, {n, h, b, w, b, c}, {0, 1, 3, 2, 4, 5}, {n, h, w, depth});
    const Shape order = choiceOf(node, "mode", {"DCR", "CRD"}) == 0 ? Shape{0, 3, 5, 1, 2, 4} : Shape{0, 1, 3, 5, 2, 4};
    return shuffling(node, {n, c, h, b, w, b}, order, {n, depth, h, w});
}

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

/// The filler is the input at `fillerPosition` if the node has it.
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

/// From a TFLite tensor with a row (before, after) for each of `count` axes.
std::vector<Margins> marginRows(const NodeView& node, std::size_t position, std::size_t count)
{
    const Shape amounts = node.integers(position);
    requireLength(amounts.size(), 2 * count, "the margins");
    std::vector<Margins> margins;
    for (std::size_t i = 0; i < amounts.size(); i += 2) {
        require(amounts[i] >= 0 && amounts[i + 1] >= 0, "the margins are {} and {}, expected 0 or more", amounts[i],
                amounts[i + 1]);
        margins.push_back({amounts[i], amounts[i + 1]});
    }
    return margins;
}

Kernel prepareTfLitePad(const NodeView& node)
{
    return paddingWithConstant(node, marginRows(node, 1, node.input(0).rank()), 2);
}

Kernel prepareMirrorPad(const NodeView& node)
{
    const Overhang mode =
        choiceOf(node, "mode", {"REFLECT", "SYMMETRIC"}) == 0 ? Overhang::Reflect : Overhang::Symmetric;
    return paddingFromInside(node, marginRows(node, 1, node.input(0).rank()), mode);
}

Kernel prepareOnnxPad(const NodeView& node)
{
    const std::size_t rank = node.input(0).rank();
    const Shape amounts = inputOrAttribute(node, 1, "pads");
    const auto axes = distinctAxes(rank, node.hasInput(3) ? node.integers(3) : countingUpTo(rank));
    requireLength(amounts.size(), 2 * axes.size(), "the pads");
    std::vector<Margins> margins(rank);
    for (std::size_t i = 0; i < axes.size(); ++i)
        margins[axes[i]] = {amounts[i], amounts[axes.size() + i]};
    const auto mode = static_cast<Overhang>(choiceOf(node, "mode", {"constant", "reflect", "edge", "wrap"}));
    return mode == Overhang::Constant ? paddingWithConstant(node, margins, 2) : paddingFromInside(node, margins, mode);
}

Kernel prepareCenterCropPad(const NodeView& node)
{
    const Shape& input = node.input(0).shape;
    const Shape sizes = node.integers(1);
    const auto axes = distinctAxes(input.size(), node.attributes().integers("axes", countingUpTo(input.size())));
    requireLength(sizes.size(), axes.size(), "the shape");
    std::vector<Margins> margins(input.size());
    for (std::size_t i = 0; i < axes.size(); ++i) {
        const std::int64_t growth = checkedSum(sizes[i], -input[axes[i]]);
        margins[axes[i]] = {growth / 2, growth - growth / 2};
    }
    return paddingWithConstant(node, margins, node.inputCount());
}

Kernel prepareStablehloPad(const NodeView& node)
{
    std::vector<Margins> margins(node.input(0).rank());
    const auto read = [&](std::string_view name, std::int64_t Margins::* field) {
        const Shape amounts = node.attributes().integers(name);
        requireLength(amounts.size(), margins.size(), name);
        for (std::size_t axis = 0; axis < margins.size(); ++axis)
            margins[axis].*field = amounts[axis];
    };
    read("edge_padding_low", &Margins::before);
    read("edge_padding_high", &Margins::after);
    read("interior_padding", &Margins::between);
    return paddingWithConstant(node, margins, 1);
}

Kernel prepareDilate(const NodeView& node)
{
    std::vector<Margins> margins;
    for (const std::int64_t dilation : node.integers(1))
        margins.push_back({.between = checkedSum(dilation, -1)});
    requireLength(margins.size(), node.input(0).rank(), "the dilations");
    return paddingWithConstant(node, margins, 2);
}

/// The block size and the margins of every axis; those of the batch and of the trailing axes change nothing.
struct SpatialBlocks {
    Shape sizes;
    std::vector<Margins> margins;
};

SpatialBlocks spatialBlocks(const NodeView& node)
{
    const Shape written = node.integers(1);
    requireLeastRank(node.input(0), written.size() + 1, "the input");
    for (const std::int64_t size : written)
        require(size > 0, "a block size is {}, expected 1 or more", size);
    SpatialBlocks blocks{joinedShapes({1}, written), marginRows(node, 2, written.size())};
    blocks.margins.insert(blocks.margins.begin(), Margins());
    blocks.sizes.resize(node.input(0).rank(), 1);
    blocks.margins.resize(node.input(0).rank());
    return blocks;
}

/// Walks a spatial tensor in the order of its batched form: the position in the block first, then the block.
StridedView inBatchOrder(const Shape& spatial, const Shape& blockSizes)
{
    const Shape strides = denseStrides(spatial);
    StridedView view{blockSizes, strides};
    for (std::size_t axis = 0; axis < spatial.size(); ++axis) {
        view.shape.push_back(exactQuotient(spatial[axis], blockSizes[axis], "a padded size"));
        view.strides.push_back(checkedProduct(strides[axis], blockSizes[axis]));
    }
    return view;
}

Kernel prepareSpaceToBatch(const NodeView& node)
{
    const TensorSpec& input = node.input(0);
    const SpatialBlocks blocks = spatialBlocks(node);
    const Placement placement = placementOf(input.shape, blocks.margins);
    const StridedView view = inBatchOrder(placement.shape, blocks.sizes);
    Shape shape = axesBetween(view.shape, input.rank(), 2 * input.rank());
    shape[0] = checkedProduct(shape[0], elementCount(blocks.sizes));
    return producing({input.type, shape}, [=, zero = zeroOfOutput(node)](Frame& frame) {
        copyStrided(placement.apply(frame.input(0), zero), view, frame.output(), StridedView::of(view.shape));
    });
}

Kernel prepareBatchToSpace(const NodeView& node)
{
    SpatialBlocks blocks = spatialBlocks(node);
    Shape spatial = node.input(0).shape;
    std::ranges::transform(spatial, blocks.sizes, spatial.begin(), checkedProduct);
    spatial[0] = exactQuotient(spatial[0], elementCount(blocks.sizes), "the batch size");
    for (Margins& margins : blocks.margins)
        margins = {-margins.before, -margins.after};
    const StridedView view = inBatchOrder(spatial, blocks.sizes);
    const Placement crop = placementOf(spatial, blocks.margins);
    return producing({node.input(0).type, crop.shape}, [=](Frame& frame) {
        Tensor whole = Tensor::uninitialized({frame.input(0).type(), spatial});
        copyStrided(frame.input(0), StridedView::of(view.shape), whole, view);
        frame.setOutput(0, copyOfView(whole, crop.from));
    });
}

constexpr OpDefinition definitions[] = {
    {Format::TfLite, "BATCH_TO_SPACE_ND", {3}, prepareBatchToSpace, Halves::Native},
    {Format::TfLite, "BROADCAST_TO", {2}, prepareBroadcastTo, Halves::Native},
    {Format::TfLite, "DEPTH_TO_SPACE", {1}, prepareDepthToSpace, Halves::Native},
    {Format::TfLite, "DILATE", {3}, prepareDilate, Halves::Native},
    {Format::TfLite, "MIRROR_PAD", {2}, prepareMirrorPad, Halves::Native},
    {Format::TfLite, "PAD", {2, 3}, prepareTfLitePad, Halves::Native},
    {Format::TfLite, "PADV2", {2, 3}, prepareTfLitePad, Halves::Native},
    {Format::TfLite, "REVERSE_SEQUENCE", {2}, prepareReverseSequence, Halves::Native},
    {Format::TfLite, "REVERSE_V2", {2}, prepareReverse, Halves::Native},
    {Format::TfLite, "SPACE_TO_BATCH_ND", {3}, prepareSpaceToBatch, Halves::Native},
    {Format::TfLite, "SPACE_TO_DEPTH", {1}, prepareSpaceToDepth, Halves::Native},
    {Format::TfLite, "STABLEHLO_PAD", {2}, prepareStablehloPad, Halves::Native},
    {Format::TfLite, "TILE", {2}, prepareTile, Halves::Native},
    {Format::TfLite, "TRANSPOSE", {2}, prepareTranspose, Halves::Native},
    {Format::Onnx, "CenterCropPad", {2}, prepareCenterCropPad, Halves::Native},
    {Format::Onnx, "DepthToSpace", {1}, prepareDepthToSpace, Halves::Native},
    {Format::Onnx, "Expand", {2}, prepareExpand, Halves::Native},
    {Format::Onnx, "Pad", {1, 4}, prepareOnnxPad, Halves::Native},
    {Format::Onnx, "ReverseSequence", {2}, prepareReverseSequence, Halves::Native},
    {Format::Onnx, "SpaceToDepth", {1}, prepareSpaceToDepth, Halves::Native},
    {Format::Onnx, "Tile", {2}, prepareTile, Halves::Native},
    {Format::Onnx, "Transpose", {1}, prepareTranspose, Halves::Native},
};

} // namespace

OpTable rearrangingOperators()
{
    return definitions;
}

} // namespace layerscope
