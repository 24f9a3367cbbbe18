#include "model/formats/onnx/packed_weights.h"

#include "model/base/error.h"
#include "model/formats/onnx/float_form.h"
#include "model/tensor/convert.h"

#include <algorithm>

namespace layerscope::onnx {
namespace {

enum BlockedInput : std::uint8_t { Codes = 1, Scales, ZeroPoints, BlockIndices };

/// The codes of MatMulNBits, and its zero points: rows of fields, the lowest bits first.
struct PackedRows {
    Tensor bytes;
    std::int64_t bits = 0;
    /// Each row starts on a byte.
    std::int64_t fieldsInRow = 0;

    bool hasRows(std::int64_t count) const
    {
        return bytes.type() == ElementType::UInt8 && bytes.count() * 8 / bits == checkedProduct(count, fieldsInRow);
    }

    /// Puts `count` fields of each row, from `first` on, in the columns of `out`.
    template <class Field>
    void transposeInto(std::span<Field> out, std::int64_t rows, std::int64_t first, std::int64_t count) const
    {
        const std::uint8_t* packed = bytes.values<std::uint8_t>().data();
        Field* fields = out.data();
        const int mask = (1 << bits) - 1;
        for (std::int64_t row = 0; row < rows; ++row) {
            for (std::int64_t field = first; field < first + count; ++field) {
                const std::int64_t bit = (row * fieldsInRow + field) * bits;
                fields[field * rows + row] = static_cast<Field>((packed[bit >> 3] >> (bit & 7)) & mask);
            }
        }
    }
};

/// Tied embeddings are the last product's weights in another shape.
Tensor reshapedConstant(const Graph& graph, int index)
{
    if (index == noIndex)
        return {};
    const TensorInfo& tensor = graph.tensors[index];
    if (tensor.constant || tensor.producer == noIndex || graph.nodes[tensor.producer].facts.kind != OpKind::Reshape)
        return tensor.constant.value();
    const Tensor source = graph.tensors.at(graph.nodes[tensor.producer].input(0)).constant.value();
    return source && tensor.hasFixedShape() ? source.reshaped(*tensor.shape) : Tensor();
}

/// Bytes as the first `count` of their fields along the last axis. Any other tensor already has one code an element.
Tensor fieldsOf(const Tensor& packed, std::int64_t bits, std::int64_t count)
{
    if (packed.type() != ElementType::UInt8 || bits == 8)
        return packed;
    Shape shape = packed.shape();
    const std::int64_t fieldsInRow = shape.at(shape.size() - 1) * 8 / bits;
    require(count <= fieldsInRow, "a row has {} codes, expected {}", fieldsInRow, count);
    shape.back() = count;
    Tensor codes = Tensor::uninitialized({bits == 2 ? ElementType::UInt2 : ElementType::UInt4, shape});
    const std::uint8_t* bytes = packed.values<std::uint8_t>().data();
    std::uint8_t* fields = codes.writable<std::uint8_t>().data();
    for (std::int64_t at = 0, total = codes.count(); at < total; ++at) {
        const std::int64_t bit = (at / count * fieldsInRow + at % count) * bits;
        fields[at] = static_cast<std::uint8_t>((bytes[bit >> 3] >> (bit & 7)) & ((1 << bits) - 1));
    }
    return codes;
}

/// The table of GatherBlockQuantized.
Tensor unpackTable(const Graph& graph, const Node& node)
{
    const Tensor table = reshapedConstant(graph, node.input(0));
    const Tensor scales = reshapedConstant(graph, node.input(2));
    const Tensor zeroPoints = reshapedConstant(graph, node.input(3));
    const std::int64_t bits = node.attributes.integer("bits", 4);
    const std::int64_t blockSize = node.attributes.integer("block_size", 128);
    if (!table || !scales || (!zeroPoints && node.input(3) != noIndex) || table.rank() == 0 ||
        scales.rank() != table.rank() || blockSize <= 0 || (bits != 2 && bits != 4 && bits != 8))
        return {};
    const bool isBytes = table.type() == ElementType::UInt8;
    const Tensor codes = fieldsOf(table, bits, table.shape().back() * 8 / bits);
    Quantization steps{toVector<float>(scales),
                       zeroPoints ? toIntegers(fieldsOf(zeroPoints, bits, scales.shape().back()))
                                  : Shape(scales.count(), isBytes ? 1 << (bits - 1) : 0),
                       static_cast<int>(unsignedAxis(table.rank(), node.attributes.integer("quantize_axis", 1))),
                       blockSize};
    if (steps.scales.empty() || steps.zeroPoints.size() != steps.scales.size() ||
        !attempt([&] { return ScaleIndexer(steps, codes.shape()); }))
        return {};
    return codes.withQuantization(std::make_shared<const Quantization>(std::move(steps)));
}

} // namespace

Tensor unpackWeights(const Graph& graph, const Node& node)
{
    if (node.op == "GatherBlockQuantized")
        return unpackTable(graph, node);
    if (node.op != "MatMulNBits" || node.input(BlockIndices) != noIndex)
        return {};
    const auto constantAt = [&](std::size_t position) {
        return node.input(position) == noIndex ? Tensor() : graph.tensors[node.input(position)].constant.value();
    };
    const std::int64_t outputs = node.attributes.integer("N");
    const std::int64_t depth = node.attributes.integer("K");
    const std::int64_t bits = node.attributes.integer("bits", 4);
    const std::int64_t blockSize = node.attributes.integer("block_size");
    const Tensor scales = constantAt(Scales);
    if ((bits != 2 && bits != 4 && bits != 8) || std::min({outputs, depth, blockSize}) <= 0 ||
        std::max({outputs, depth, blockSize}) > std::numeric_limits<std::int32_t>::max() || !scales)
        return {};
    const std::int64_t blocks = divideUp(depth, blockSize);
    const PackedRows codes{constantAt(Codes), bits, blocks * blockSize};
    const PackedRows zeroPoints{constantAt(ZeroPoints), bits, roundUp(blocks, 8 / bits)};
    const bool hasZeroPoints = node.input(ZeroPoints) != noIndex;
    if (!codes.hasRows(outputs) || scales.count() != outputs * blocks ||
        (hasZeroPoints && !zeroPoints.hasRows(outputs)))
        return {};

    Quantization steps{std::vector<float>(scales.count()), Shape(scales.count(), 1 << (bits - 1)), 0, blockSize};
    const std::vector<float> byOutput = toVector<float>(scales);
    for (std::int64_t index = 0; index < scales.count(); ++index)
        steps.scales[index % blocks * outputs + index / blocks] = byOutput[index];
    if (hasZeroPoints)
        zeroPoints.transposeInto(std::span(steps.zeroPoints), outputs, 0, blocks);
    Tensor weights = Tensor::uninitialized({bits == 8 ? ElementType::UInt8 : ElementType::UInt4, {depth, outputs}});
    for (std::int64_t first = 0; first < depth; first += blockSize)
        codes.transposeInto(weights.writable<std::uint8_t>(), outputs, first, std::min(blockSize, depth - first));
    return weights.withQuantization(std::make_shared<const Quantization>(std::move(steps)));
}

void usePlainWeights(Node& node)
{
    if (node.facts.scales != OpScales::OfWeights || !node.facts.isProduct())
        return;
    const int bias = node.input(node.facts.bias);
    node = {.op = "Gemm",
            .name = node.name,
            .version = floatFormOpset,
            .inputs = {node.input(0), node.input(Codes)},
            .outputs = node.outputs};
    if (bias != noIndex)
        node.inputs.push_back(bias);
}

} // namespace layerscope::onnx
