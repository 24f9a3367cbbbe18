#include "engine/operators/executorch/windows.h"

#include "engine/operators/shared/checks.h"

#include <algorithm>

namespace layerscope::pte {
namespace {

std::int64_t positionsAlong(const WindowAxis& axis, bool roundsUp)
{
    const std::int64_t room =
        axis.input + axis.padBefore + axis.padAfter - axis.extent() + (roundsUp ? axis.stride - 1 : 0);
    requireRoom(axis, room >= 0);
    const std::int64_t last = room / axis.stride;
    // No window starts in the padding at the end.
    return roundsUp && last * axis.stride >= axis.input + axis.padBefore ? last : last + 1;
}

} // namespace

Channels channelOrderOf(const NodeView& node)
{
    return node.node().facts.window.channelsFirst ? Channels::First : Channels::Last;
}

Window windowOf(const NodeView& node, const Shape& image)
{
    const WindowFacts& facts = node.node().facts.window;
    const std::size_t rank = image.size();
    requireLength(facts.kernel.size(), rank, "the kernel's size");
    requireLength(facts.strides.size(), rank, "the strides");
    requireLength(facts.dilations.size(), rank, "the dilations");
    requireLength(facts.pads.size(), 2 * rank, "the padding");
    const Shape extra = node.attributes().integers("output_padding");

    Window window{.transposed = node.node().facts.kind == OpKind::TransposedConvolution};
    for (std::size_t i = 0; i < rank; ++i) {
        WindowAxis axis = axisOf(image[i], facts.kernel[i], facts.strides[i], facts.dilations[i]);
        axis.padBefore = boundedSize(facts.pads[i], 0, "a padding");
        axis.padAfter = boundedSize(facts.pads[rank + i], 0, "a padding");
        if (window.transposed) {
            const std::int64_t added =
                extra.empty() ? 0 : boundedSize(extra[std::min(i, extra.size() - 1)], 0, "an output padding");
            axis.output = spreadSize(axis) - axis.padBefore - axis.padAfter + added;
        } else {
            axis.output = positionsAlong(axis, node.attributes().flag("ceil_mode"));
        }
        boundedSize(axis.output, 0, "a size of the output");
        window.axes.push_back(axis);
    }
    return window;
}

} // namespace layerscope::pte
