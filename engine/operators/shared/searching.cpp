#include "engine/operators/shared/searching.h"

#include "engine/operators/shared/moving.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

namespace layerscope {
namespace {

/// Integers in the order of the elements, so that one sort serves every type. NaN is the largest, and −0 equals 0.
Shape orderKeys(const Tensor& tensor)
{
    constexpr std::int64_t highest = std::numeric_limits<std::int64_t>::max();
    if (!isFloat(tensor.type())) {
        Shape keys = toIntegers(tensor);
        for (std::int64_t& key : keys)
            key ^= tensor.type() == ElementType::UInt64 ? ~highest : 0;
        return keys;
    }
    Shape keys;
    for (const double value : toDoubles(tensor)) {
        const auto magnitude = std::bit_cast<std::int64_t>(std::abs(value));
        keys.push_back(std::isnan(value) ? highest : value < 0 ? -magnitude : magnitude);
    }
    return keys;
}

Tensor listOf(const Shape& numbers)
{
    return Tensor::of({std::ssize(numbers)}, numbers);
}

} // namespace

Kernel prepareTopK(const NodeView& node)
{
    const TensorSpec& input = node.input(0);
    const std::size_t axis = unsignedAxis(input.rank(), node.attributes().integer("axis", -1));
    const std::int64_t size = input.shape[axis];
    const std::int64_t k = node.hasInput(1) ? node.integer(1) : node.attributes().integer("k");
    require(k >= 0 && k <= size, "k is {}, expected 0 to {}", k, size);
    Shape shape = input.shape;
    shape[axis] = k;
    const ElementType indexType = node.indexType(1);
    auto run = [=, largest = node.attributes().flag("largest", true)](Frame& frame) {
        const Shape keys = orderKeys(frame.input(0));
        const std::int64_t inner = elementsAfter(shape, axis);
        Shape indices(elementCount(shape));
        Shape elements(indices.size());
        for (std::int64_t line = 0; line * k < std::ssize(indices); ++line) {
            const std::int64_t start = line / inner * size * inner + line % inner;
            Shape order = countingUpTo(size);
            std::ranges::partial_sort(order, order.begin() + k, {}, [&](std::int64_t index) {
                return std::pair(largest ? ~keys[start + index * inner] : keys[start + index * inner], index);
            });
            for (std::int64_t place = 0; place < k; ++place) {
                const std::int64_t at = (line / inner * k + place) * inner + line % inner;
                indices[at] = order[place];
                elements[at] = start + order[place] * inner;
            }
        }
        frame.setOutput(0, takeAlong(frame.input(0).reshaped({std::ssize(keys)}), 0, elements));
        frame.setOutput(1, convert(Tensor::of(shape, indices), indexType));
    };
    return {{{input.type, shape}, {indexType, shape}}, run};
}

Tensors distinctValues(const NodeView& node, bool sorted)
{
    Tensor input = node.value(0);
    if (!node.attributes().has("axis"))
        input = input.reshaped({input.count()});
    const std::size_t axis = unsignedAxis(input.rank(), node.attributes().integer("axis"));
    const std::int64_t size = input.shape()[axis];
    requireSomethingToRead(input.shape(), {size});
    const Shape keys = orderKeys(
        transposed(input.reshaped({elementsBetween(input.shape(), 0, axis), size, elementsAfter(input.shape(), axis)}),
                   {1, 0, 2}));
    std::map<Shape, Shape> placesOfSlice;
    for (std::int64_t place = 0; place < size; ++place) {
        const std::size_t width = keys.size() / size;
        placesOfSlice[axesBetween(keys, place * width, (place + 1) * width)].push_back(place);
    }
    std::vector<Shape> groups;
    for (auto& [slice, places] : placesOfSlice)
        groups.push_back(std::move(places));
    if (!sorted)
        std::ranges::sort(groups);

    Shape firsts;
    Shape counts;
    Shape groupOfPlace(size);
    for (const Shape& places : groups) {
        for (const std::int64_t place : places)
            groupOfPlace[place] = std::ssize(firsts);
        firsts.push_back(places.front());
        counts.push_back(std::ssize(places));
    }
    return {takeAlong(input, axis, firsts), listOf(firsts), listOf(groupOfPlace), listOf(counts)};
}

Shape nonZeroElements(const Tensor& tensor)
{
    const Tensor flags = convert(tensor, ElementType::Bool);
    Shape elements;
    std::int64_t element = 0;
    for (const std::uint8_t flag : flags.values<std::uint8_t>()) {
        if (flag != 0)
            elements.push_back(element);
        ++element;
    }
    return elements;
}

Tensor nonZeroCoordinates(const NodeView& node)
{
    const Shape& shape = node.input(0).shape;
    const Shape strides = denseStrides(shape);
    const Shape elements = nonZeroElements(node.value(0));
    Shape coordinates;
    for (const std::int64_t element : elements) {
        for (std::size_t axis = 0; axis < shape.size(); ++axis)
            coordinates.push_back(element / strides[axis] % shape[axis]);
    }
    return Tensor::of({std::ssize(elements), std::ssize(shape)}, coordinates);
}

std::vector<BoxCorners> boxesOf(const Tensor& rows, bool centred)
{
    const std::span<const float> v = rows.values<float>();
    std::vector<BoxCorners> boxes;
    for (std::size_t i = 0; i < v.size(); i += 4) {
        const BoxCorners box = centred ? BoxCorners{v[i] - v[i + 2] / 2, v[i + 1] - v[i + 3] / 2, v[i] + v[i + 2] / 2,
                                                    v[i + 1] + v[i + 3] / 2}
                                       : BoxCorners{v[i], v[i + 1], v[i + 2], v[i + 3]};
        boxes.push_back(box.upright());
    }
    return boxes;
}

void requireOverlapLimit(double limit)
{
    require(limit >= 0 && limit <= 1, "the IoU threshold is {}, expected 0 to 1", limit);
}

} // namespace layerscope
