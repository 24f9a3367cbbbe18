#include "engine/operators/families.h"
#include "engine/operators/moving.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

namespace layerscope {
namespace {

/// ONNX counts a negative index from the end; TFLite refuses it.
class IndexRule {
public:
    explicit IndexRule(const NodeView& node) : m_allowsNegative(!node.isTfLite()) {}

    std::int64_t operator()(std::int64_t index, std::int64_t size) const
    {
        const std::int64_t lowest = m_allowsNegative ? -size : 0;
        require(index >= lowest && index < size, "an index is {}, expected {} to {}", index, lowest, size - 1);
        return index < 0 ? index + size : index;
    }

    Shape along(const Tensor& indices, std::int64_t size) const
    {
        Shape positions = toIntegers(indices);
        for (std::int64_t& position : positions)
            position = (*this)(position, size);
        return positions;
    }

private:
    bool m_allowsNegative;
};

void requireSameBatches(const TensorSpec& input, const TensorSpec& indices, std::int64_t batchAxes, std::size_t most)
{
    require(batchAxes >= 0 && batchAxes <= static_cast<std::int64_t>(most), "batch_dims is {}, expected 0 to {}",
            batchAxes, most);
    require(axesBetween(input.shape, 0, batchAxes) == axesBetween(indices.shape, 0, batchAxes),
            "the shape of the indices is {}, expected its first {} sizes to be those of the input's {}",
            shapeText(indices.shape), batchAxes, shapeText(input.shape));
}

Kernel prepareGather(const NodeView& node)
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
    return producing({input.type, shape}, [=, rule = IndexRule(node), size = input.shape[axis]](Frame& frame) {
        frame.setOutput(0, takeAlong(frame.input(0), axis, rule.along(frame.input(1), size), batches));
    });
}

/// A float output makes it hybrid: the rows are dequantized, each with its own scale if there are several.
Kernel prepareEmbeddingLookup(const NodeView& node)
{
    const TensorSpec& table = node.input(1);
    requireRank(node.input(0), 1, "the indices");
    requireIndexType(node.input(0), "the indices");
    requireLeastRank(table, 2, "the table");
    Shape shape = table.shape;
    shape[0] = node.input(0).shape[0];
    const bool hybrid = isFloat(node.declaredOutput().type) && node.declaredOutput().type != table.type;
    const ElementType type = hybrid ? node.declaredOutput().type : table.type;
    return producing({type, shape}, [=, rule = IndexRule(node)](Frame& frame) {
        const Shape rows = rule.along(frame.input(0), table.shape[0]);
        Tensor taken = takeAlong(frame.input(1), 0, rows);
        // Old hybrid files declare their signed weights as uint8.
        if (hybrid && table.type == ElementType::UInt8)
            taken = taken.reinterpreted({ElementType::Int8, shape});
        taken = convert(taken, hybrid ? ElementType::Float32 : type);
        if (hybrid && table.quantization) {
            const ScaleIndexer scaleIndex(*table.quantization, table.shape);
            const std::int64_t width = elementsAfter(shape, 0);
            float* value = taken.writable<float>().data();
            for (const std::int64_t row : rows) {
                for (std::int64_t column = 0; column < width; ++column)
                    *value++ *= table.quantization->scales[scaleIndex(row * width + column)];
            }
        }
        frame.setOutput(0, convert(taken, type));
    });
}

/// Reads a tensor as `rows` rows, and turns an index tensor into one row number for each place that it names.
struct Addressing {
    std::int64_t rows = 0;
    std::int64_t width = 1;
    /// Of all the addressed elements together.
    Shape shape;
    std::function<Shape(const Tensor& indices)> rowsOf;
};

/// The last axis of the indices holds coordinates on the leading axes that follow the batch axes.
Addressing byCoordinates(const NodeView& node, const Shape& input, const TensorSpec& indices, std::size_t batchAxes)
{
    requireIndexType(indices, "the indices");
    requireLeastRank(indices, 1, "the indices");
    const std::int64_t depth = indices.shape.back();
    const auto most = static_cast<std::int64_t>(input.size() - batchAxes);
    require(depth <= most, "each index has {} coordinates, expected at most {}", depth, most);
    const std::size_t end = batchAxes + depth;
    const Shape places = axesBetween(indices.shape, 0, indices.rank() - 1);
    const auto rowsOf = [=, rule = IndexRule(node), sizes = axesBetween(input, batchAxes, end)](const Tensor& given) {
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

/// Each index replaces one coordinate of its own position.
Addressing byElements(const NodeView& node)
{
    const Shape& input = node.input(0).shape;
    const TensorSpec& indices = node.input(1);
    requireIndexType(indices, "the indices");
    requireRank(indices, input.size(), "the indices");
    const std::size_t axis = unsignedAxis(input.size(), node.attributes().integer("axis"));
    for (std::size_t other = 0; other < input.size(); ++other) {
        require(other == axis || indices.shape[other] <= input[other],
                "axis {} of the indices has size {}, expected at most the input's {}", other, indices.shape[other],
                input[other]);
    }
    StridedView positions{indices.shape, denseStrides(input)};
    const std::int64_t stride = std::exchange(positions.strides[axis], 0);
    const auto rowsOf = [=, rule = IndexRule(node), size = input[axis]](const Tensor& given) {
        Shape rows = rule.along(given, size);
        auto row = rows.begin();
        positions.forEach([&](std::int64_t start) {
            *row = start + *row * stride;
            ++row;
        });
        return rows;
    };
    return {elementCount(input), 1, indices.shape, rowsOf};
}

Kernel gathering(const NodeView& node, const Addressing& addressing)
{
    return producing({node.input(0).type, addressing.shape}, [addressing](Frame& frame) {
        const Tensor rows = frame.input(0).reshaped({addressing.rows, addressing.width});
        frame.setOutput(0, takeAlong(rows, 0, addressing.rowsOf(frame.input(1))));
    });
}

Kernel prepareGatherNd(const NodeView& node)
{
    requireLeastRank(node.input(1), 1, "the indices");
    const std::int64_t batchAxes = node.attributes().integer("batch_dims");
    requireSameBatches(node.input(0), node.input(1), batchAxes,
                       std::min(node.input(0).rank(), node.input(1).rank() - 1));
    return gathering(node, byCoordinates(node, node.input(0).shape, node.input(1), batchAxes));
}

Kernel prepareGatherElements(const NodeView& node)
{
    return gathering(node, byElements(node));
}

enum class Merge : std::uint8_t { Replace, Add, Multiply, Maximum, Minimum, Mean };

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

/// Row i of the updates goes to row `rows[i]` of the target.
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

/// Each row of the target becomes the mean of itself and its updates. Integers round down.
Tensor scatteredMeans(const Tensor& updates, const Shape& rows, const Tensor& target, std::int64_t width)
{
    Tensor sums = convert(target, ElementType::Float64).clone();
    scatterRows(convert(updates, ElementType::Float64), rows, Merge::Add, sums);
    std::map<std::int64_t, double> counts;
    for (const std::int64_t row : rows)
        ++counts[row];
    for (const auto [row, count] : counts) {
        for (double& value : sums.writable<double>().subspan(row * width, width))
            value = isFloat(target.type()) ? value / (count + 1) : std::floor(value / (count + 1));
    }
    return convert(sums, target.type());
}

Kernel scattering(const NodeView& node, const Addressing& addressing)
{
    const TensorSpec& input = node.input(0);
    requireType(node.input(2), {input.type}, "the updates");
    requireDimensions(node.input(2), addressing.shape, "the updates");
    const auto merge = static_cast<Merge>(choiceOf(node, "reduction", {"none", "add", "mul", "max", "min", "mean"}));
    return producing({input.type, input.shape}, [=](Frame& frame) {
        const Shape rows = addressing.rowsOf(frame.input(1));
        Tensor result = frame.input(0).clone();
        if (merge == Merge::Mean)
            result = scatteredMeans(frame.input(2), rows, result, addressing.width);
        else
            scatterRows(frame.input(2), rows, merge, result);
        frame.setOutput(0, result);
    });
}

Kernel prepareScatterElements(const NodeView& node)
{
    return scattering(node, byElements(node));
}

Kernel prepareOnnxScatterNd(const NodeView& node)
{
    return scattering(node, byCoordinates(node, node.input(0).shape, node.input(1), 0));
}

Kernel prepareTfLiteScatterNd(const NodeView& node)
{
    const TensorSpec output{node.input(1).type, node.integers(2)};
    const Addressing addressing = byCoordinates(node, output.shape, node.input(0), 0);
    requireDimensions(node.input(1), addressing.shape, "the updates");
    return producing(output, [=](Frame& frame) {
        Tensor result = Tensor::zeros(output);
        scatterRows(frame.input(1), addressing.rowsOf(frame.input(0)), Merge::Add, result);
        frame.setOutput(0, result);
    });
}

Kernel prepareSparseToDense(const NodeView& node)
{
    TensorSpec indices = node.input(0);
    if (indices.rank() < 2)
        indices.shape = {elementCount(indices.shape), 1};
    const TensorSpec output{node.input(2).type, node.integers(1)};
    const Addressing addressing = byCoordinates(node, output.shape, indices, 0);
    requireLength(indices.shape.back(), output.rank(), "each index");
    requireOneElement(node.input(3), output.type, "the default value");
    const StridedView values = StridedView::of(node.input(2).shape).broadcastTo(addressing.shape);
    return producing(output, [=](Frame& frame) {
        fillWith(frame.output(), frame.input(3));
        scatterRows(copyOfView(frame.input(2), values), addressing.rowsOf(frame.input(0)), Merge::Replace,
                    frame.output());
    });
}

/// Writes new entries into a key or value cache, from a position of its own for each batch.
Kernel prepareTensorScatter(const NodeView& node)
{
    const TensorSpec& cache = node.input(0);
    const std::size_t axis = unsignedAxis(cache.rank(), node.attributes().integer("axis", -2));
    require(axis > 0, "the axis is 0, expected one after the batch axis");
    requireRank(node.input(1), cache.rank(), "the update");
    const std::int64_t length = cache.shape[axis];
    Shape update = cache.shape;
    update[axis] = std::min(node.input(1).shape[axis], length);
    requireDimensions(node.input(1), update, "the update");
    requireType(node.input(1), {cache.type}, "the update");
    if (node.hasInput(2))
        requireDimensions(node.input(2), {cache.shape[0]}, "the write indices");
    const bool circular = choiceOf(node, "mode", {"linear", "circular"}) == 1;
    return producing({cache.type, cache.shape}, [=](Frame& frame) {
        const Shape starts = frame.input(2) ? toIntegers(frame.input(2)) : Shape(update[0]);
        const std::int64_t slabs = elementsBetween(update, 0, axis);
        Shape rows;
        for (std::int64_t slab = 0; slab < slabs; ++slab) {
            const std::int64_t start = starts[slab / (slabs / update[0])];
            require(start >= 0 && (circular || start <= length - update[axis]), "a write index is {}, expected 0 to {}",
                    start, length - update[axis]);
            for (std::int64_t step = 0; step < update[axis]; ++step)
                rows.push_back(slab * length + (start % length + step) % length);
        }
        Tensor result = frame.input(0).clone();
        scatterRows(frame.input(1), rows, Merge::Replace, result);
        frame.setOutput(0, result);
    });
}

/// An index beyond the depth marks nothing.
Kernel prepareOneHot(const NodeView& node)
{
    const Shape& indices = node.input(0).shape;
    const ElementType type = node.input(2).type;
    const std::int64_t depth = node.integer(1);
    const bool tfLite = node.isTfLite();
    const std::size_t axis = unsignedAxis(indices.size() + 1, node.attributes().integer("axis", tfLite ? 0 : -1));
    if (tfLite) {
        requireOneElement(node.input(2), type, "the on value");
        requireOneElement(node.input(3), type, "the off value");
    } else {
        requireDimensions(node.input(2), {2}, "the off and on values");
    }
    Shape shape = expandDims(indices, static_cast<std::int64_t>(axis));
    shape[axis] = depth;
    return producing({type, shape}, [=](Frame& frame) {
        const std::int64_t inner = elementsAfter(shape, axis);
        Shape marked;
        std::int64_t place = 0;
        for (std::int64_t index : toIntegers(frame.input(0))) {
            index += index < 0 && !tfLite ? depth : 0;
            if (index >= 0 && index < depth)
                marked.push_back((place / inner * depth + index) * inner + place % inner);
            ++place;
        }
        const StridedView on{{std::ssize(marked)}, {0}, tfLite ? 0 : 1};
        fillWith(frame.output(), tfLite ? frame.input(3) : copyOfView(frame.input(2), {}));
        scatterRows(copyOfView(frame.input(2), on), marked, Merge::Replace, frame.output());
    });
}

constexpr OpDefinition definitions[] = {
    {Format::TfLite, "EMBEDDING_LOOKUP", {2}, prepareEmbeddingLookup, Halves::Native},
    {Format::TfLite, "GATHER", {2}, prepareGather, Halves::Native},
    {Format::TfLite, "GATHER_ND", {2}, prepareGatherNd, Halves::Native},
    {Format::TfLite, "ONE_HOT", {4}, prepareOneHot, Halves::Native},
    {Format::TfLite, "SCATTER_ND", {3}, prepareTfLiteScatterNd},
    {Format::TfLite, "SPARSE_TO_DENSE", {4}, prepareSparseToDense, Halves::Native},
    {Format::Onnx, "Gather", {2}, prepareGather, Halves::Native},
    {Format::Onnx, "GatherElements", {2}, prepareGatherElements, Halves::Native},
    {Format::Onnx, "GatherND", {2}, prepareGatherNd, Halves::Native},
    {Format::Onnx, "OneHot", {3}, prepareOneHot, Halves::Native},
    {Format::Onnx, "Scatter", {3}, prepareScatterElements, Halves::Native},
    {Format::Onnx, "ScatterElements", {3}, prepareScatterElements},
    {Format::Onnx, "ScatterND", {3}, prepareOnnxScatterNd},
    {Format::Onnx, "TensorScatter", {2, 3}, prepareTensorScatter, Halves::Native},
};

} // namespace

OpTable indexingOperators()
{
    return definitions;
}

} // namespace layerscope
