#include "model/tensor/axes.h"

#include "model/base/error.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace layerscope {

std::string_view nameOf(AxisOrder order)
{
    return order == AxisOrder::Nchw ? "nchw" : "nhwc";
}

AxisOrder axisOrderNamed(std::string_view name)
{
    const std::string lowered = lowercase(name);
    require(lowered == "nchw" || lowered == "nhwc", "the order is \"{}\", expected nchw or nhwc", name);
    return lowered == "nchw" ? AxisOrder::Nchw : AxisOrder::Nhwc;
}

ImageSize imageSizeOf(Shape shape, AxisOrder order)
{
    while (shape.size() < 3)
        shape = expandDims(std::move(shape), 0);
    const std::size_t first = shape.size() - 3;
    const std::int64_t batch = elementsBetween(shape, 0, first);
    if (order == AxisOrder::Nchw)
        return {batch, shape[first], shape[first + 1], shape[first + 2]};
    return {batch, shape[first + 2], shape[first], shape[first + 1]};
}

Shape imageShape(const ImageSize& size, AxisOrder order)
{
    if (order == AxisOrder::Nchw)
        return {size.batch, size.channels, size.height, size.width};
    return {size.batch, size.height, size.width, size.channels};
}

TensorSpec imageSpec(const ImageSize& size, AxisOrder order, ElementType type)
{
    TensorSpec spec{type, imageShape(size, order)};
    byteSizeOf(spec);
    return spec;
}

std::int64_t elementsFrom(const Shape& shape, std::size_t axis)
{
    const std::int64_t after = elementsAfter(shape, axis);
    return checkedProduct(shape[axis], after);
}

bool isQuantizedPerAxis(const TensorSpec& spec)
{
    return spec.quantization && !spec.quantization->isPerTensor() && spec.quantization->blockSize == 0;
}

PerAxisParams perAxisParams(const TensorSpec& spec)
{
    require(isQuantizedPerAxis(spec), "a tensor of {} has no scales along an axis", nameOf(spec.type));
    const Quantization& quantization = *spec.quantization;
    const std::size_t axis = unsignedAxis(spec.rank(), quantization.axis);
    require(std::ssize(quantization.scales) == spec.shape[axis], "{} scales along axis {}, expected {}",
            quantization.scales.size(), axis, spec.shape[axis]);
    return {axis, elementsFrom(spec.shape, axis), quantization.scales, quantization.zeroPoints};
}

std::int64_t elementAt(const Shape& shape, const Shape& position)
{
    require(position.size() == shape.size(), "{} indices, expected {}", position.size(), shape.size());
    std::int64_t element = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        require(position[axis] >= 0 && position[axis] < shape[axis], "index {} on axis {}, expected 0 to {}",
                position[axis], axis, shape[axis] - 1);
        element = element * shape[axis] + position[axis];
    }
    return element;
}

Shape positionOf(const Shape& shape, std::int64_t element)
{
    const std::int64_t count = elementCount(shape);
    require(element >= 0 && element < count, "element {} of a tensor of {}", element, count);
    Shape position(shape.size());
    for (std::size_t axis = shape.size(); axis-- > 0; element /= shape[axis])
        position[axis] = element % shape[axis];
    return position;
}

std::string positionText(const Shape& position)
{
    return fmt::format("[{}]", fmt::join(position, ", "));
}

Shape parseIntegers(std::string_view text)
{
    constexpr std::string_view separators = ", \t[]()xX×";
    std::string spaced(text);
    std::ranges::replace_if(spaced, [&](char c) { return separators.find(c) != std::string_view::npos; }, ' ');
    Shape numbers;
    for (const std::string_view word : split(spaced, ' ')) {
        const std::optional<std::int64_t> number = parseInteger(word);
        require(number || word.empty(), "found \"{}\", expected whole numbers between commas", text);
        if (number)
            numbers.push_back(*number);
    }
    return numbers;
}

} // namespace layerscope
