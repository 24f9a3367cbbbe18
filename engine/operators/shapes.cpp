#include "engine/operators/families.h"
#include "engine/operators/moving.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

/// Replaces the one −1 by the size that makes the element counts equal.
Shape withInferredSize(Shape shape, const Shape& input)
{
    const auto open = std::ranges::find(shape, -1);
    if (open == shape.end())
        return shape;
    require(std::ranges::count(shape, -1) == 1, "the new shape has several sizes of -1, expected at most one");
    *open = 1;
    const std::int64_t known = elementCount(shape);
    if (known > 0 && elementCount(input) % known == 0) {
        *open = elementCount(input) / known;
        return shape;
    }
    // Both are empty: the sizes that are not 0 decide.
    const auto withoutZeros = [](Shape sizes) {
        std::erase(sizes, 0);
        return elementCount(sizes);
    };
    const bool bothEmpty = known == 0 && elementCount(input) == 0;
    *open = bothEmpty ? withoutZeros(input) / withoutZeros(shape) : openDimension;
    require(bothEmpty, "the input's shape {} cannot be reshaped to {}", shapeText(input), shapeText(shape));
    return shape;
}

Kernel prepareTfLiteReshape(const NodeView& node)
{
    const bool fromInput = node.hasInput(1) && node.input(1).rank() == 1 && node.input(1).type == ElementType::Int32;
    Shape shape = fromInput ? node.integers(1) : node.attributes().integers("new_shape");
    if (!fromInput && shape == Shape{0})
        shape.clear();
    return sharingInput(node, withInferredSize(std::move(shape), node.input(0).shape));
}

Kernel prepareOnnxReshape(const NodeView& node)
{
    const Shape& input = node.input(0).shape;
    Shape shape = inputOrAttribute(node, 1, "shape");
    const bool zeroCopies = !node.attributes().flag("allowzero");
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] != 0 || !zeroCopies)
            continue;
        require(axis < input.size(), "size {} of the new shape is 0, but the input has rank {}", axis, input.size());
        shape[axis] = input[axis];
    }
    return sharingInput(node, withInferredSize(std::move(shape), input));
}

Kernel prepareFlatten(const NodeView& node)
{
    const Shape& input = node.input(0).shape;
    const std::int64_t written = node.attributes().integer("axis", 1);
    const std::size_t axis = written == std::ssize(input) ? input.size() : unsignedAxis(input.size(), written);
    return sharingInput(node, {elementsBetween(input, 0, axis), elementsBetween(input, axis, input.size())});
}

Kernel prepareSqueeze(const NodeView& node)
{
    Shape shape = node.input(0).shape;
    const Shape axes = inputOrAttribute(node, 1, node.isTfLite() ? "squeeze_dims" : "axes");
    for (const std::int64_t written : axes) {
        const std::size_t axis = unsignedAxis(shape.size(), written);
        const std::int64_t size = node.input(0).shape[axis];
        require(size == 1, "axis {} has size {}, expected 1", axis, size);
        shape[axis] = openDimension;
    }
    std::erase(shape, axes.empty() ? 1 : openDimension);
    return sharingInput(node, std::move(shape));
}

Kernel prepareUnsqueeze(const NodeView& node)
{
    Shape shape = node.input(0).shape;
    const Shape written = inputOrAttribute(node, 1, "axes");
    std::vector<std::size_t> axes = distinctAxes(shape.size() + written.size(), written);
    std::ranges::sort(axes);
    for (const std::size_t axis : axes)
        shape = expandDims(std::move(shape), static_cast<std::int64_t>(axis));
    return sharingInput(node, std::move(shape));
}

Kernel prepareIdentity(const NodeView& node)
{
    return sharingInput(node, node.input(0).shape);
}

Kernel prepareDropout(const NodeView& node)
{
    const bool training = node.hasInput(2) && node.integer(2) != 0;
    require(!training || (node.hasInput(1) && node.number(1) == 0),
            "it is in training mode, which is random; expected inference mode");
    const TensorSpec& input = node.input(0);
    const ElementType maskType = node.version() < 10 ? input.type : ElementType::Bool;
    return {{{input.type, input.shape}, {maskType, input.shape}}, [kept = scalarOf(maskType, 1)](Frame& frame) {
                frame.setOutput(0, frame.input(0));
                fillWith(frame.output(1), kept);
            }};
}

/// TFLite adds or removes a last axis where the types differ in size.
Kernel prepareBitcast(const NodeView& node)
{
    const TensorSpec& input = node.input(0);
    const ElementType type = node.isTfLite() ? node.declaredOutput().type : typeAttribute(node, "to", input.type);
    const int from = bitsOf(input.type);
    const int to = bitsOf(type);
    require(from == to || (node.isTfLite() && from >= 8 && to >= 8), "{} cannot be read as {}, which has another size",
            nameOf(input.type), nameOf(type));
    Shape shape = input.shape;
    if (from > to)
        shape.push_back(from / to);
    if (from < to) {
        require(!shape.empty() && shape.back() == to / from, "the input's shape is {}, expected a last size of {}",
                shapeText(shape), to / from);
        shape.pop_back();
    }
    return {{{type, shape}}, [](Frame& frame) { frame.setOutput(0, frame.input(0)); }};
}

/// The kernel reads no input, so that shape inference can run it.
Kernel givingIntegers(const NodeView& node, Shape shape, const Shape& numbers)
{
    const ElementType type = node.isTfLite() ? node.declaredOutput().type : ElementType::Int64;
    return giving({convert(Tensor::of(std::move(shape), numbers), type)});
}

Kernel prepareShape(const NodeView& node)
{
    const Shape& shape = node.input(0).shape;
    const std::int64_t rank = std::ssize(shape);
    const auto bound = [&](std::string_view name, std::int64_t fallback) {
        const std::int64_t written = node.attributes().integer(name, fallback);
        return std::clamp<std::int64_t>(written < 0 ? written + rank : written, 0, rank);
    };
    const std::int64_t start = bound("start", 0);
    const std::int64_t end = std::max(start, bound("end", rank));
    return givingIntegers(node, {end - start}, axesBetween(shape, start, end));
}

Kernel prepareSize(const NodeView& node)
{
    return givingIntegers(node, {}, {elementCount(node.input(0).shape)});
}

Kernel prepareRank(const NodeView& node)
{
    return givingIntegers(node, {}, {std::ssize(node.input(0).shape)});
}

Kernel prepareBroadcastArgs(const NodeView& node)
{
    const Shape common = commonShape(node.integers(0), node.integers(1));
    return givingIntegers(node, {std::ssize(common)}, common);
}

Kernel filledWith(const Tensor& value, Shape shape)
{
    return producing({value.type(), std::move(shape)}, [value](Frame& frame) { fillWith(frame.output(), value); });
}

Kernel prepareZerosLike(const NodeView& node)
{
    return filledWith(scalarOf(node.input(0).type, 0), node.input(0).shape);
}

Kernel prepareConstantOfShape(const NodeView& node)
{
    const Tensor value =
        node.attributes().has("value") ? node.attributes().tensor("value") : scalarOf(ElementType::Float32, 0);
    requireOneElement(value.spec(), value.type(), "the value");
    return filledWith(value, node.integers(0));
}

Kernel prepareFill(const NodeView& node)
{
    const TensorSpec& value = node.input(1);
    requireOneElement(value, value.type, "the value");
    return producing({value.type, node.integers(0)}, [](Frame& frame) { fillWith(frame.output(), frame.input(1)); });
}

/// Each element is the one before plus the step, rounded as both runtimes round it.
template <class T>
Kernel steppingFrom(T start, T step, double count, ElementType type)
{
    require(count < 0x1p62, "the range has {} elements, expected a number that fits in memory", count);
    const Shape shape{static_cast<std::int64_t>(std::max(count, 0.0))};
    return producing({type, shape}, [=](Frame& frame) {
        Tensor steps = Tensor::uninitialized({elementTypeOf<T>(), shape});
        const std::span<T> values = steps.writable<T>();
        for (std::size_t i = 0; i < values.size(); ++i)
            values[i] = i == 0 ? start : values[i - 1] + step;
        frame.setOutput(0, convert(steps, type));
    });
}

Kernel prepareRange(const NodeView& node)
{
    const ElementType type = node.input(0).type;
    const double start = node.number(0);
    const double limit = node.number(1);
    const double step = node.number(2);
    require(step != 0, "the step is 0, expected another number");
    if (type == ElementType::Float32) {
        const double count = std::ceil(static_cast<float>(limit - start) / static_cast<float>(step));
        return steppingFrom(static_cast<float>(start), static_cast<float>(step), count, type);
    }
    if (type == ElementType::Float64)
        return steppingFrom(start, step, std::ceil((limit - start) / step), type);
    const auto distance = static_cast<long double>(node.integer(1)) - node.integer(0);
    return steppingFrom(node.integer(0), node.integer(2), static_cast<double>(std::ceil(distance / node.integer(2))),
                        type);
}

constexpr OpDefinition definitions[] = {
    {Format::TfLite, "BITCAST", {1}, prepareBitcast, Halves::Native},
    {Format::TfLite, "BROADCAST_ARGS", {2}, prepareBroadcastArgs},
    {Format::TfLite, "DENSIFY", {1}, prepareIdentity, Halves::Native},
    {Format::TfLite, "EXPAND_DIMS", {2}, prepareUnsqueeze, Halves::Native},
    {Format::TfLite, "FILL", {2}, prepareFill, Halves::Native},
    {Format::TfLite, "RANGE", {3}, prepareRange},
    {Format::TfLite, "RANK", {1}, prepareRank, Halves::Native},
    {Format::TfLite, "RESHAPE", {1, 2}, prepareTfLiteReshape, Halves::Native},
    {Format::TfLite, "SHAPE", {1}, prepareShape, Halves::Native},
    {Format::TfLite, "SQUEEZE", {1}, prepareSqueeze, Halves::Native},
    {Format::TfLite, "ZEROS_LIKE", {1}, prepareZerosLike, Halves::Native},
    {Format::Onnx, "BitCast", {1}, prepareBitcast, Halves::Native},
    {Format::Onnx, "ConstantOfShape", {1}, prepareConstantOfShape},
    {Format::Onnx, "Dropout", {1, 3}, prepareDropout, Halves::Native},
    {Format::Onnx, "Flatten", {1}, prepareFlatten, Halves::Native},
    {Format::Onnx, "Identity", {1}, prepareIdentity, Halves::Native},
    {Format::Onnx, "Range", {3}, prepareRange},
    {Format::Onnx, "Reshape", {1, 2}, prepareOnnxReshape, Halves::Native},
    {Format::Onnx, "Shape", {1}, prepareShape, Halves::Native},
    {Format::Onnx, "Size", {1}, prepareSize, Halves::Native},
    {Format::Onnx, "Squeeze", {1, 2}, prepareSqueeze, Halves::Native},
    {Format::Onnx, "Unsqueeze", {1, 2}, prepareUnsqueeze, Halves::Native},
};

} // namespace

OpTable shapeOperators()
{
    return definitions;
}

} // namespace layerscope
