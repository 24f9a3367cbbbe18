#include "engine/operators/sliding.h"

#include "engine/kernels/movement/strided_copy.h"
#include "engine/operators/checks.h"

#include <algorithm>
#include <limits>

namespace layerscope {
namespace {

/// With every figure below this, no product of two can overflow.
constexpr std::int64_t largestSize = std::numeric_limits<std::int32_t>::max();

std::int64_t bounded(std::int64_t value, std::int64_t least, std::string_view what)
{
    require(value >= least && value <= largestSize, "{} is {}, expected {} to {}", what, value, least, largestSize);
    return value;
}

WindowAxis axisOf(std::int64_t input, std::int64_t kernel, std::int64_t stride, std::int64_t dilation)
{
    return {.input = bounded(input, 0, "a size of the image"),
            .kernel = bounded(kernel, 1, "a size of the kernel"),
            .stride = bounded(stride, 1, "a stride"),
            .dilation = bounded(dilation, 1, "a dilation")};
}

/// An odd amount leaves its extra pixel at the end, unless `extraBefore`.
void sharePadding(WindowAxis& axis, std::int64_t total, bool extraBefore = false)
{
    total = std::max<std::int64_t>(total, 0);
    axis.padBefore = extraBefore ? total - total / 2 : total / 2;
    axis.padAfter = total - axis.padBefore;
}

void padToKeepSize(WindowAxis& axis, bool extraBefore = false)
{
    axis.output = divideUp(axis.input, axis.stride);
    sharePadding(axis, (axis.output - 1) * axis.stride + axis.extent() - axis.input, extraBefore);
}

void requireRoom(const WindowAxis& axis, bool fits)
{
    require(fits, "the window spans {} pixels, but the input has {} with its padding", axis.extent(),
            axis.input + axis.padBefore + axis.padAfter);
}

/// The size that a transposed convolution gives before any padding is cut off.
std::int64_t spreadSize(const WindowAxis& axis)
{
    return (axis.input - 1) * axis.stride + axis.extent();
}

bool padsToSameSize(const NodeView& node)
{
    return choiceOf(node, "padding", {"SAME", "VALID"}) == 0;
}

Window tfliteAxes(const NodeView& node, const Shape& image, const Shape& kernel)
{
    const std::string_view letters = image.size() == 3 ? "dhw" : "hw";
    Window window;
    for (std::size_t i = 0; i < image.size(); ++i) {
        window.axes.push_back(axisOf(image[i], kernel[i],
                                     node.attributes().integer(fmt::format("stride_{}", letters[i])),
                                     node.attributes().integer(fmt::format("dilation_{}_factor", letters[i]), 1)));
    }
    return window;
}

Shape listOf(const NodeView& node, std::string_view name, std::size_t length, std::int64_t fallback)
{
    const Shape list = node.attributes().integers(name);
    require(list.empty() || list.size() == length, "{} has {} entries, expected {}", name, list.size(), length);
    return list.empty() ? Shape(length, fallback) : list;
}

enum class AutoPad : std::uint8_t { Listed, Valid, SameUpper, SameLower };

AutoPad autoPadOf(const NodeView& node)
{
    const std::string name = node.attributes().text("auto_pad");
    if (name == "VALID")
        return AutoPad::Valid;
    if (name == "SAME_UPPER")
        return AutoPad::SameUpper;
    if (name == "SAME_LOWER")
        return AutoPad::SameLower;
    require(name.empty() || name == "NOTSET", "auto_pad is {}, expected NOTSET, VALID, SAME_UPPER or SAME_LOWER", name);
    return AutoPad::Listed;
}

bool keepsSize(AutoPad mode)
{
    return mode == AutoPad::SameUpper || mode == AutoPad::SameLower;
}

Window onnxAxes(const NodeView& node, const Shape& image, const Shape& kernel)
{
    const std::size_t rank = image.size();
    require(kernel.size() == rank, "the kernel has {} axes, but the image has {}", kernel.size(), rank);
    const Shape strides = listOf(node, "strides", rank, 1);
    const Shape dilations = listOf(node, "dilations", rank, 1);
    const Shape pads = autoPadOf(node) == AutoPad::Listed ? listOf(node, "pads", 2 * rank, 0) : Shape(2 * rank);
    Window window;
    for (std::size_t i = 0; i < rank; ++i) {
        WindowAxis& axis = window.axes.emplace_back(axisOf(image[i], kernel[i], strides[i], dilations[i]));
        axis.padBefore = bounded(pads[i], 0, "a pad");
        axis.padAfter = bounded(pads[rank + i], 0, "a pad");
    }
    return window;
}

Tensor swapInnerAxes(const Tensor& tensor, std::int64_t rows, std::int64_t columns)
{
    if (rows == 1 || columns == 1 || tensor.count() == 0)
        return tensor;
    return transposed(tensor.reshaped({tensor.count() / (rows * columns), rows, columns}), {0, 2, 1});
}

} // namespace

Window tfliteWindow(const NodeView& node, const Shape& image, const Shape& kernel)
{
    Window window = tfliteAxes(node, image, kernel);
    for (WindowAxis& axis : window.axes) {
        if (padsToSameSize(node)) {
            padToKeepSize(axis);
        } else {
            requireRoom(axis, axis.input >= axis.extent());
            axis.output = (axis.input - axis.extent()) / axis.stride + 1;
        }
    }
    return window;
}

Window tfliteTransposedWindow(const NodeView& node, const Shape& image, const Shape& kernel, const Shape& output)
{
    // The padding is that of the convolution which would lead from the output back to the input.
    Window window = tfliteAxes(node, output, kernel);
    window.transposed = true;
    for (std::size_t i = 0; i < image.size(); ++i) {
        WindowAxis& axis = window.axes[i];
        if (padsToSameSize(node))
            padToKeepSize(axis);
        axis.input = bounded(image[i], 0, "a size of the image");
        axis.output = output[i];
    }
    return window;
}

Window mediaPipeTransposedWindow(const NodeView& node, const Shape& image, const Shape& kernel)
{
    Window window = tfliteAxes(node, image, kernel);
    window.transposed = true;
    for (WindowAxis& axis : window.axes) {
        if (padsToSameSize(node))
            sharePadding(axis, axis.kernel - (axis.input - 1) % axis.stride - 1);
        axis.output = bounded(spreadSize(axis) - axis.padBefore - axis.padAfter, 0, "a size of the output");
    }
    return window;
}

Window onnxWindow(const NodeView& node, const Shape& image, const Shape& kernel)
{
    const AutoPad mode = autoPadOf(node);
    const bool roundsUp = node.attributes().flag("ceil_mode");
    Window window = onnxAxes(node, image, kernel);
    for (WindowAxis& axis : window.axes) {
        if (keepsSize(mode)) {
            padToKeepSize(axis, mode == AutoPad::SameLower);
            continue;
        }
        // ONNX divides toward zero, so a window that overhangs by less than a stride still gives one pixel.
        const std::int64_t room = axis.input + axis.padBefore + axis.padAfter - axis.extent();
        requireRoom(axis, room > -axis.stride);
        axis.output = room / axis.stride + 1;
        const bool nextStartsInside = axis.output * axis.stride < axis.input + axis.padBefore;
        if (roundsUp && room % axis.stride > 0 && nextStartsInside)
            ++axis.output;
    }
    return window;
}

Window onnxTransposedWindow(const NodeView& node, const Shape& image, const Shape& kernel)
{
    const AutoPad mode = autoPadOf(node);
    Window window = onnxAxes(node, image, kernel);
    window.transposed = true;
    const Shape extra = listOf(node, "output_padding", image.size(), 0);
    // Some writers list the batch and the channels too.
    const Shape wanted = node.attributes().integers("output_shape");
    require(wanted.empty() || wanted.size() == image.size() || wanted.size() == image.size() + 2,
            "output_shape has {} entries, expected {}", wanted.size(), image.size());
    for (std::size_t i = 0; i < image.size(); ++i) {
        WindowAxis& axis = window.axes[i];
        const std::int64_t whole = checkedSum(spreadSize(axis), bounded(extra[i], 0, "an output padding"));
        if (wanted.empty() && !keepsSize(mode)) {
            axis.output = bounded(whole - axis.padBefore - axis.padAfter, 0, "a size of the output");
            continue;
        }
        const std::int64_t size = wanted.empty() ? axis.input * axis.stride : wanted[wanted.size() - image.size() + i];
        axis.output = bounded(size, 0, "a size of the output");
        sharePadding(axis, whole - axis.output, mode != AutoPad::SameUpper);
    }
    return window;
}

Images Images::of(const TensorSpec& tensor, Channels order, std::string_view role)
{
    requireLeastRank(tensor, 3, role);
    const Shape& shape = tensor.shape;
    if (order == Channels::First)
        return {shape[0], shape[1], {shape.begin() + 2, shape.end()}};
    return {shape[0], shape.back(), {shape.begin() + 1, shape.end() - 1}};
}

Shape Images::shape(Channels order) const
{
    Shape result = sizes;
    result.insert(order == Channels::First ? result.begin() : result.end(), channels);
    result.insert(result.begin(), count);
    return result;
}

Tensor withChannelsLast(const Tensor& tensor, std::int64_t channels, std::int64_t pixels)
{
    return swapInnerAxes(tensor, channels, pixels);
}

Tensor withChannelsFirst(const Tensor& tensor, std::int64_t channels, std::int64_t pixels)
{
    return swapInnerAxes(tensor, pixels, channels);
}

} // namespace layerscope
