#include "engine/operators/shared/sliding.h"

#include "engine/kernels/movement/strided_copy.h"
#include "engine/operators/shared/checks.h"

#include <algorithm>
#include <limits>

namespace layerscope {
namespace {

Tensor swapInnerAxes(const Tensor& tensor, std::int64_t rows, std::int64_t columns)
{
    if (rows == 1 || columns == 1 || tensor.count() == 0)
        return tensor;
    return transposed(tensor.reshaped({tensor.count() / (rows * columns), rows, columns}), {0, 2, 1});
}

} // namespace

std::int64_t boundedSize(std::int64_t value, std::int64_t least, std::string_view what)
{
    constexpr std::int64_t largestSize = std::numeric_limits<std::int32_t>::max();
    require(value >= least && value <= largestSize, "{} is {}, expected {} to {}", what, value, least, largestSize);
    return value;
}

WindowAxis axisOf(std::int64_t input, std::int64_t kernel, std::int64_t stride, std::int64_t dilation)
{
    return {.input = boundedSize(input, 0, "a size of the image"),
            .kernel = boundedSize(kernel, 1, "a size of the kernel"),
            .stride = boundedSize(stride, 1, "a stride"),
            .dilation = boundedSize(dilation, 1, "a dilation")};
}

void sharePadding(WindowAxis& axis, std::int64_t total, bool extraBefore)
{
    total = std::max<std::int64_t>(total, 0);
    axis.padBefore = extraBefore ? total - total / 2 : total / 2;
    axis.padAfter = total - axis.padBefore;
}

void padToKeepSize(WindowAxis& axis, bool extraBefore)
{
    axis.output = divideUp(axis.input, axis.stride);
    sharePadding(axis, (axis.output - 1) * axis.stride + axis.extent() - axis.input, extraBefore);
}

void requireRoom(const WindowAxis& axis, bool fits)
{
    require(fits, "the window spans {} pixels, but the input has {} with its padding", axis.extent(),
            axis.input + axis.padBefore + axis.padAfter);
}

std::int64_t spreadSize(const WindowAxis& axis)
{
    return (axis.input - 1) * axis.stride + axis.extent();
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
