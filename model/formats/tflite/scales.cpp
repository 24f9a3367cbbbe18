#include "model/formats/tflite/scales.h"

#include "model/base/error.h"
#include "model/formats/tflite/flat_lists.h"
#include "model/formats/tflite/options.h"
#include "model/tensor/axes.h"
#include "model/tensor/convert.h"

namespace layerscope::tfl {
namespace {

/// The scales and zero points as they are listed.
template <class Details>
Quantization listedIn(const Details& stored, const Graph& graph)
{
    const auto valuesOf = [&](int index) {
        require(index >= 0 && index < std::ssize(graph.tensors) && graph.tensors[index].constant,
                "they are in tensor {}, which is not a constant", index);
        return graph.tensors[index].constant.value();
    };
    Quantization listed{.scales = toVector<float>(valuesOf(stored.scales()))};
    if (stored.zero_points() >= 0)
        listed.zeroPoints = toIntegers(valuesOf(stored.zero_points()));
    listed.spreadZeroPoint();
    require(listed.zeroPoints.size() == listed.scales.size(), "{} scales but {} zero points", listed.scales.size(),
            listed.zeroPoints.size());
    return listed;
}

/// A `Quantization` has blocks along one axis only, so a block that spans rows is repeated for each of them.
Quantization alongLastAxis(const Quantization& listed, const Shape& shape, const Shape& block)
{
    require(block.size() == shape.size() && std::ranges::min(block) > 0, "blocks of {} do not fit the shape {}",
            shapeText(block), shapeText(shape));
    Shape grid;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
        grid.push_back(divideUp(shape[axis], block[axis]));
    require(std::ssize(listed.scales) == elementCount(grid), "there are {}, expected {}", listed.scales.size(),
            shapeText(grid));

    Shape spread = shape;
    spread.back() = grid.back();
    Quantization result{.axis = static_cast<int>(shape.size()) - 1, .blockSize = block.back()};
    for (std::int64_t element = 0, count = elementCount(spread); element < count; ++element) {
        Shape position = positionOf(spread, element);
        for (std::size_t axis = 0; axis + 1 < shape.size(); ++axis)
            position[axis] /= block[axis];
        const std::int64_t index = elementAt(grid, position);
        result.scales.push_back(listed.scales[index]);
        result.zeroPoints.push_back(listed.zeroPoints[index]);
    }
    return result;
}

Quantization readBlockwise(const BlockwiseQuantization& stored, const Graph& graph, const Shape& shape)
{
    Shape block = listOf<std::int64_t>(stored.block_shape());
    if (block.empty()) {
        block.resize(shape.size(), 1);
        block.back() = stored.block_size();
    }
    return alongLastAxis(listedIn(stored, graph), shape, block);
}

/// A scale for each position on the listed axes, and for each block of the last axis if there are blocks.
Quantization readMultiAxis(const MultiAxisQuantization& stored, const Graph& graph, const Shape& shape)
{
    Quantization listed = listedIn(stored, graph);
    const Shape axes = listOf<std::int64_t>(stored.quantized_dimensions());
    require(std::ranges::is_sorted(axes), "their axes are out of order");
    if (axes == Shape{0} && stored.block_size() == 0 && std::ssize(listed.scales) == shape.front())
        return listed;
    Shape block = shape;
    for (const std::int64_t axis : axes)
        block[unsignedAxis(shape.size(), axis)] = 1;
    if (stored.block_size() != 0)
        block.back() = stored.block_size();
    return alongLastAxis(listed, shape, block);
}

void recode(TensorInfo& weights, ElementType type, float scaleFactor, int (*codeOf)(int))
{
    Quantization quantization = *weights.quantization;
    for (float& scale : quantization.scales)
        scale *= scaleFactor;
    weights.type = type;
    weights.quantization = std::make_shared<const Quantization>(std::move(quantization));
    weights.constant = Constant([type, codeOf, stored = weights.constant] {
        auto codes = stored.passingValue().clone();
        for (std::int8_t& code : codes.writable<std::int8_t>())
            code = static_cast<std::int8_t>(codeOf(code));
        return codes.reinterpreted({type, codes.shape()});
    });
}

} // namespace

QuantizationPtr readScales(const QuantizationParameters* stored, std::size_t rank)
{
    if (!stored || countOf(stored->scale()) == 0)
        return nullptr;
    Quantization quantization{listOf<float>(stored->scale()), listOf<std::int64_t>(stored->zero_point())};
    const std::size_t count = quantization.scales.size();
    quantization.spreadZeroPoint();
    require(quantization.zeroPoints.size() == count, "{} scales but {} zero points", count,
            quantization.zeroPoints.size());
    // Old converters gave a bias the axis of its weights.
    quantization.axis = rank <= 1 || count == 1 ? 0 : stored->quantized_dimension();
    return std::make_shared<const Quantization>(std::move(quantization));
}

QuantizationPtr readDetailedScales(const QuantizationParameters& stored, const Graph& graph, const Shape& shape)
{
    const BlockwiseQuantization* blockwise = stored.details_as_BlockwiseQuantization();
    const MultiAxisQuantization* multiAxis = stored.details_as_MultiAxisQuantization();
    require((blockwise || multiAxis) &&
                !isNewerThanSchema("QuantizationDetails", static_cast<int>(stored.details_type()), stored.details()),
            "they are of a kind that is custom, or newer than Layerscope");
    require(!shape.empty() && byteSizeOf({ElementType::Int8, shape}) > 0, "the tensor is a scalar, or empty");
    return std::make_shared<const Quantization>(blockwise ? readBlockwise(*blockwise, graph, shape)
                                                          : readMultiAxis(*multiAxis, graph, shape));
}

void spellOutCentredWeights(Graph& graph)
{
    for (const Node& node : graph.nodes) {
        const auto* spec = std::get_if<std::string>(node.attributes.find("quant_spec.spec"));
        if (!spec || !spec->starts_with("cint2_") || node.input(1) < 0 || node.input(1) >= std::ssize(graph.tensors))
            continue;
        if (TensorInfo& weights = graph.tensors[node.input(1)];
            weights.type == ElementType::Int2 && weights.constant && weights.quantization)
            recode(weights, ElementType::Int4, 0.5F, [](int code) { return 2 * code + 1; });
    }
}

TensorInfo asCentredWeights(TensorInfo weights)
{
    recode(weights, ElementType::Int2, 2, [](int code) { return std::clamp(code >> 1, -2, 1); });
    return weights;
}

} // namespace layerscope::tfl
