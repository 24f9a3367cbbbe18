#include "engine/operators/onnx/attributes.h"

#include "engine/operators/shared/sliding.h"
#include "model/formats/onnx/read_onnx.h"

namespace layerscope {
namespace {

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
        axis.padBefore = boundedSize(pads[i], 0, "a pad");
        axis.padAfter = boundedSize(pads[rank + i], 0, "a pad");
    }
    return window;
}

} // namespace

ElementType typeAttribute(const NodeView& node, std::string_view attribute, ElementType fallback)
{
    const std::int64_t number = node.attributes().integer(attribute);
    const ElementType type = elementTypeOfOnnx(number);
    require(number == 0 || type != ElementType::Unknown, "{} is {}, expected the number of a type", attribute, number);
    return number == 0 ? fallback : type;
}

RowLayout softmaxRows(const NodeView& node, std::int64_t opset)
{
    const Shape& shape = node.input(0).shape;
    if (opset >= 13)
        return {shape, {node.attributes().integer("axis", -1)}};
    return RowLayout::from(shape, node.attributes().integer("axis", shape.size() > 1 ? 1 : 0));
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
        const std::int64_t whole = checkedSum(spreadSize(axis), boundedSize(extra[i], 0, "an output padding"));
        if (wanted.empty() && !keepsSize(mode)) {
            axis.output = boundedSize(whole - axis.padBefore - axis.padAfter, 0, "a size of the output");
            continue;
        }
        const std::int64_t size = wanted.empty() ? axis.input * axis.stride : wanted[wanted.size() - image.size() + i];
        axis.output = boundedSize(size, 0, "a size of the output");
        sharePadding(axis, whole - axis.output, mode != AutoPad::SameUpper);
    }
    return window;
}

} // namespace layerscope
