#include "engine/operators/shared/indexing.h"

#include "engine/operators/shared/moving.h"

#include <algorithm>
#include <cstring>

namespace layerscope {
namespace {

void requireSameBatches(const TensorSpec& input, const TensorSpec& indices, std::int64_t batchAxes, std::size_t most)
{
    require(batchAxes >= 0 && batchAxes <= static_cast<std::int64_t>(most), "batch_dims is {}, expected 0 to {}",
            batchAxes, most);
    require(axesBetween(input.shape, 0, batchAxes) == axesBetween(indices.shape, 0, batchAxes),
            "the shape of the indices is {}, expected its first {} sizes to be those of the input's {}",
            shapeText(indices.shape), batchAxes, shapeText(input.shape));
}

template <class T>
T merged(T old, T update, Merge merge)
{
    // Integers wrap.
    using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
    switch (merge) {
    case Merge::Add: return static_cast<T>(static_cast<Wide>(old) + static_cast<Wide>(update));
    case Merge::Multiply: return static_cast<T>(static_cast<Wide>(old) * static_cast<Wide>(update));
    case Merge::Maximum: return std::max(old, update);
    default: return std::min(old, update);
    }
}

} // namespace

Kernel gatheringAlongAxis(const NodeView& node, IndexRule rule)
{
    const TensorSpec& input = node.input(0);
    const TensorSpec& indices = node.input(1);
    requireIndexType(indices, "the indices");
    const std::size_t axis = unsignedAxis(input.rank(), node.attributes().integer("axis"));
    std::int64_t batchAxes = node.attributes().integer("batch_dims");
    batchAxes += batchAxes < 0 ? std::ssize(indices.shape) : 0;
    requireSameBatches(input, indices, batchAxes, std::min(axis, indices.rank()));

    Shape shape =
        joinedShapes(axesBetween(input.shape, 0, axis), axesBetween(indices.shape, batchAxes, indices.rank()));
    shape = joinedShapes(std::move(shape), axesBetween(input.shape, axis + 1, input.rank()));
    const std::int64_t batches = elementsBetween(input.shape, 0, batchAxes);
    return producing({input.type, shape}, [=, size = input.shape[axis]](Frame& frame) {
        frame.setOutput(0, takeAlong(frame.input(0), axis, rule.along(frame.input(1), size), batches));
    });
}

Addressing byCoordinates(IndexRule rule, const Shape& input, const TensorSpec& indices, std::size_t batchAxes)
{
    requireIndexType(indices, "the indices");
    requireLeastRank(indices, 1, "the indices");
    const std::int64_t depth = indices.shape.back();
    const auto most = static_cast<std::int64_t>(input.size() - batchAxes);
    require(depth <= most, "each index has {} coordinates, expected at most {}", depth, most);
    const std::size_t end = batchAxes + depth;
    const Shape places = axesBetween(indices.shape, 0, indices.rank() - 1);
    const auto rowsOf = [=, sizes = axesBetween(input, batchAxes, end)](const Tensor& given) {
        const Shape coordinates = toIntegers(given);
        const std::int64_t perBatch = elementsBetween(places, batchAxes, places.size());
        Shape rows(elementCount(places));
        auto coordinate = coordinates.begin();
        for (std::int64_t place = 0; place < std::ssize(rows); ++place) {
            rows[place] = place / perBatch;
            for (const std::int64_t size : sizes)
                rows[place] = rows[place] * size + rule(*coordinate++, size);
        }
        return rows;
    };
    return {elementsBetween(input, 0, end), elementsBetween(input, end, input.size()),
            joinedShapes(places, axesBetween(input, end, input.size())), rowsOf};
}

Kernel gathering(const NodeView& node, const Addressing& addressing)
{
    return producing({node.input(0).type, addressing.shape}, [addressing](Frame& frame) {
        const Tensor rows = frame.input(0).reshaped({addressing.rows, addressing.width});
        frame.setOutput(0, takeAlong(rows, 0, addressing.rowsOf(frame.input(1))));
    });
}

Kernel gatheringByCoordinates(const NodeView& node, IndexRule rule)
{
    requireLeastRank(node.input(1), 1, "the indices");
    const std::int64_t batchAxes = node.attributes().integer("batch_dims");
    requireSameBatches(node.input(0), node.input(1), batchAxes,
                       std::min(node.input(0).rank(), node.input(1).rank() - 1));
    return gathering(node, byCoordinates(rule, node.input(0).shape, node.input(1), batchAxes));
}

void scatterRows(const Tensor& updates, const Shape& rows, Merge merge, Tensor& target)
{
    if (updates.count() == 0)
        return;
    if (merge == Merge::Replace) {
        const std::size_t rowBytes = updates.bytes().size() / rows.size();
        for (std::size_t i = 0; i < rows.size(); ++i)
            std::memcpy(&target.writableBytes()[rows[i] * rowBytes], &updates.bytes()[i * rowBytes], rowBytes);
        return;
    }
    const std::int64_t width = updates.count() / std::ssize(rows);
    visitNumeric(target.type(), [&]<class T>(T) {
        const T* update = updates.values<T>().data();
        for (const std::int64_t row : rows) {
            for (T& value : target.writable<T>().subspan(row * width, width))
                value = merged(value, *update++, merge);
        }
    });
    if (target.type() == ElementType::Bool)
        target = convert(target.reinterpreted({ElementType::UInt8, target.shape()}), ElementType::Bool);
}

Kernel markingOneHot(const NodeView& node, std::int64_t writtenAxis, IndexRule rule, MarkValues valuesOf)
{
    const std::int64_t depth = node.integer(1);
    const std::size_t axis = unsignedAxis(node.input(0).rank() + 1, writtenAxis);
    Shape shape = expandDims(node.input(0).shape, static_cast<std::int64_t>(axis));
    shape[axis] = depth;
    return producing({node.input(2).type, shape}, [=](Frame& frame) {
        const std::int64_t inner = elementsAfter(shape, axis);
        Shape marked;
        std::int64_t place = 0;
        for (std::int64_t index : toIntegers(frame.input(0))) {
            index += index < 0 && rule.allowsNegative ? depth : 0;
            if (index >= 0 && index < depth)
                marked.push_back((place / inner * depth + index) * inner + place % inner);
            ++place;
        }
        const auto [off, on] = valuesOf(frame);
        fillWith(frame.output(), off);
        scatterRows(copyOfView(on, {{std::ssize(marked)}, {0}}), marked, Merge::Replace, frame.output());
    });
}

} // namespace layerscope
