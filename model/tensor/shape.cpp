#include "model/tensor/shape.h"

#include "model/base/error.h"

#include <algorithm>

namespace layerscope {

std::int64_t checkedProduct(std::int64_t a, std::int64_t b)
{
    std::int64_t product = 0;
    require(!__builtin_mul_overflow(a, b, &product), "the size {} × {} overflows 64 bits", a, b);
    return product;
}

std::int64_t checkedSum(std::int64_t a, std::int64_t b)
{
    std::int64_t sum = 0;
    require(!__builtin_add_overflow(a, b, &sum), "the size {} + {} overflows 64 bits", a, b);
    return sum;
}

std::int64_t elementCount(std::span<const std::int64_t> shape)
{
    // Zeros are left out of the product, so that no stride of an empty tensor can overflow either.
    std::int64_t count = 1;
    bool empty = false;
    for (const std::int64_t size : shape) {
        require(size >= 0, "a dimension is {}, expected 0 or more", size);
        count = checkedProduct(count, std::max<std::int64_t>(size, 1));
        empty = empty || size == 0;
    }
    return empty ? 0 : count;
}

std::int64_t elementsBetween(const Shape& shape, std::size_t first, std::size_t last)
{
    require(first <= last && last <= shape.size(), "axes {} to {} do not fit rank {}", first, last, shape.size());
    return elementCount(std::span(shape).subspan(first, last - first));
}

std::int64_t elementsAfter(const Shape& shape, std::size_t axis)
{
    require(axis < shape.size(), "axis {} does not fit rank {}", axis, shape.size());
    return elementsBetween(shape, axis + 1, shape.size());
}

std::size_t unsignedAxis(std::size_t rank, std::int64_t axis)
{
    const auto count = static_cast<std::int64_t>(rank);
    require(axis >= -count && axis < count, "the axis is {}, expected {} to {} for rank {}", axis, -count, count - 1,
            rank);
    return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

Shape expandDims(Shape shape, std::int64_t axis)
{
    shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(unsignedAxis(shape.size() + 1, axis)), 1);
    return shape;
}

Shape denseStrides(const Shape& shape)
{
    Shape strides(shape.size(), 1);
    for (std::size_t axis = shape.size(); axis-- > 1;)
        strides[axis - 1] = checkedProduct(strides[axis], shape[axis]);
    return strides;
}

std::string shapeText(std::span<const std::int64_t> shape)
{
    std::string text;
    for (const std::int64_t size : shape) {
        text += text.empty() ? "" : "×";
        text += size == openDimension ? "?" : std::to_string(size);
    }
    return shape.empty() ? "scalar" : text;
}

} // namespace layerscope
