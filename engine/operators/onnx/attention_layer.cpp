#include "engine/operators/onnx/attention_layer.h"

#include "model/tensor/convert.h"

#include <cmath>

namespace layerscope {

using enum ElementType;

Heads::Heads(const TensorSpec& tensor, std::int64_t packedCount, std::string_view role)
    : packed(tensor.rank() == 3), type(tensor.type)
{
    const Shape& given = tensor.shape;
    requireType(tensor, {Float32, Float64}, role);
    require(packed || given.size() == 4, "the shape of {} is {}, expected rank 3 or 4", role, shapeText(given));
    count = packed ? packedCount : given[1];
    require(count > 0 && given.back() > 0 && (!packed || given[2] % count == 0),
            "the shape of {} is {}, which cannot be cut into {} heads", role, shapeText(given), count);
    batches = given[0];
    positions = given[packed ? 1 : 2];
    size = packed ? given[2] / count : given[3];
}

TensorSpec Heads::spec() const
{
    return {type, packed ? Shape{batches, positions, checkedProduct(count, size)} : shape()};
}

Tensor Heads::unpack(const Tensor& input) const
{
    const Tensor floats = convert(input, Float32);
    return packed ? transposed(floats.reshaped({batches, positions, count, size}), {0, 2, 1, 3}) : floats;
}

Tensor Heads::pack(const Tensor& heads) const
{
    return convert(packed ? transposed(heads, {0, 2, 1, 3}) : heads, type);
}

AttentionLayer::AttentionLayer(const NodeView& node, Heads queryHeads, Heads keyHeads, Heads valueHeads)
    : queries(queryHeads), keys(keyHeads), values(valueHeads), output(queryHeads)
{
    require(queries.count % keys.count == 0, "it has {} query heads, expected a multiple of its {} key heads",
            queries.count, keys.count);
    requireDimensions({Float32, keys.shape()}, {queries.batches, keys.count, keys.positions, queries.size},
                      "the key heads");
    requireDimensions({Float32, values.shape()}, {queries.batches, keys.count, keys.positions, values.size},
                      "the value heads");
    output.size = values.size;
    const double written = node.attributes().number("scale");
    scale = static_cast<float>(written != 0 ? written : 1 / std::sqrt(static_cast<double>(queries.size)));
}

void AttentionLayer::takePast(const NodeView& node, std::size_t position)
{
    if (!node.hasInput(position) && !node.hasInput(position + 1))
        return;
    requireRank(node.input(position), 4, "the past keys");
    pastPosition = position;
    past = node.input(position).shape[2];
    requireDimensions(node.input(position), {keys.batches, keys.count, past, keys.size}, "the past keys");
    requireDimensions(node.input(position + 1), {keys.batches, keys.count, past, values.size}, "the past values");
}

std::vector<TensorSpec> AttentionLayer::outputs() const
{
    return {output.spec(),
            {output.type, {keys.batches, keys.count, keyCount(), keys.size}},
            {output.type, {keys.batches, keys.count, keyCount(), values.size}}};
}

void AttentionLayer::run(Frame& frame, const Attention& rule, const Tensor& q, const Tensor& k, const Tensor& v) const
{
    const Tensor allKeys = appended(frame.input(pastPosition), k, past);
    const Tensor allValues = appended(frame.input(pastPosition + 1), v, past);
    const Attention::Outcome outcome = rule(q, allKeys, allValues, frame.threads());
    frame.setOutput(0, output.pack(outcome.output));
    frame.setOutput(1, convert(allKeys, output.type));
    frame.setOutput(2, convert(allValues, output.type));
    if (outcome.scores)
        frame.setOutput(3, convert(outcome.scores, output.type));
}

Tensor appended(const Tensor& earlier, const Tensor& later, std::int64_t earlierSize)
{
    if (earlierSize == 0)
        return later;
    Shape shape = later.shape();
    shape[2] += earlierSize;
    Tensor whole = Tensor::zeros({Float32, shape});
    const StridedView all = StridedView::of(shape);
    if (earlier)
        copyStrided(convert(earlier, Float32), StridedView::of(earlier.shape()), whole, all.sliced(2, 0, earlierSize));
    copyStrided(later, StridedView::of(later.shape()), whole, all.sliced(2, earlierSize, later.shape()[2]));
    return whole;
}

Tensor rotatedAt(const Tensor& heads, const Tensor& cosines, const Tensor& sines, const Shape& positions,
                 bool interleaved)
{
    const Shape& shape = heads.shape();
    requireRank(cosines.spec(), 2, "the cosines");
    requireDimensions(sines.spec(), cosines.shape(), "the sines");
    const std::int64_t rows = cosines.shape()[0];
    const std::int64_t pairs = cosines.shape()[1];
    require(pairs <= shape[3] / 2, "{} pairs are rotated, expected at most {}", pairs, shape[3] / 2);
    requireLength(positions.size(), shape[0] * shape[2], "the positions");
    for (const std::int64_t position : positions)
        require(position >= 0 && position < rows, "a position is {}, expected 0 to {}", position, rows - 1);
    const auto taken = [&](const Tensor& table) {
        return convert(takeAlong(table, 0, positions), Float32).reshaped({shape[0], shape[2], pairs});
    };
    return rotatePairs(heads, taken(cosines), taken(sines), interleaved);
}

} // namespace layerscope
