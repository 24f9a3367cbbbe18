#include "engine/input/feed.h"

#include "engine/runtime/fitting.h"
#include "model/base/error.h"
#include "model/files/npy.h"
#include "model/graph/model_format.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <random>

namespace layerscope {
namespace {

/// No value if the array's type does not suit the input.
Tensor asInputType(const Tensor& array, const TensorInfo& input, Ties ties)
{
    if (array.type() == input.type || input.type == ElementType::Unknown)
        return array.withQuantization(input.quantization);
    if (isFloat(array.type()) && input.quantization && isInteger(input.type))
        return quantize(realValues(array), input.type, input.quantization, ties);
    if (isFloat(array.type()) && isFloat(input.type))
        return convert(array, input.type, Overflow::NonFinite).withQuantization(input.quantization);

    // NumPy makes int64 unless it is told otherwise. Codes of another width, though, belong to another scale.
    const bool isWidened = array.type() == npyTypeFor(input.type) || array.type() == ElementType::Int64;
    if (!isInteger(array.type()) || !isInteger(input.type) || (input.quantization && !isWidened))
        return {};
    const Tensor converted = convertExactly(array, input.type);
    return converted ? converted.withQuantization(input.quantization) : Tensor();
}

} // namespace

std::string inputLabel(const Graph& graph, int tensor)
{
    const TensorInfo& input = graph.tensors.at(tensor);
    return fmt::format("input \"{}\" ({} {})", tensorLabel(graph, tensor), nameOf(input.type),
                       input.declaredShape ? shapeText(*input.declaredShape) : "of any shape");
}

Shape assumedShape(const TensorInfo& input)
{
    Shape shape = input.runnableShape.value_or(input.shape.value_or(Shape{1}));
    std::ranges::replace(shape, openDimension, 1);
    return shape;
}

std::optional<Shape> fittedShape(const Shape& shape, const TensorInfo& input)
{
    const std::optional<Shape>& declared = input.declaredShape;
    if (!declared || shapeFits(shape, *declared))
        return shape;
    if (Shape batched = expandDims(shape, 0); shapeFits(batched, *declared))
        return batched;
    if (declared->empty() && shape == Shape{1})
        return Shape{};
    // Grey pictures are mostly saved without their one channel.
    for (const int channelAxis : {3, 1}) {
        if (shape.size() != 2 || declared->size() != 4 || (*declared)[channelAxis] != 1)
            continue;
        if (Shape grey = expandDims(expandDims(shape, 0), channelAxis); shapeFits(grey, *declared))
            return grey;
    }
    return std::nullopt;
}

void feedArray(Sample& sample, const Model& model, const Graph& graph, int tensor, const Tensor& array)
{
    const TensorInfo& input = graph.tensors.at(tensor);
    const std::optional<Shape> shape = fittedShape(array.shape(), input);
    if (!shape)
        fail("an array of shape {} does not fit {}", shapeText(array.shape()), inputLabel(graph, tensor));

    const Tensor given = array.reshaped(*shape);
    const Tensor fed = asInputType(given, input, model.format->ties);
    if (!fed) {
        fail("an array of {} {} does not fit {}; save it as {}{}", nameOf(array.type()), shapeText(array.shape()),
             inputLabel(graph, tensor), nameOf(npyTypeFor(input.type)), input.quantization ? " or as floats" : "");
    }
    sample.tensors.push_back(fed);
    if (input.quantization)
        sample.real.push_back(realValues(given.type() != input.type && isFloat(given.type()) ? given : fed));
    else
        sample.real.push_back(fed);
}

Tensor noiseFor(const TensorInfo& input, std::uint32_t seed)
{
    require(isFloat(input.type) || isInteger(input.type) || input.type == ElementType::Bool,
            "no noise can be made of type {}", nameOf(input.type));
    // The standard fixes this generator's numbers, but not those of its distributions.
    std::mt19937 random(seed);
    if (isFloat(input.type)) {
        Tensor noise = Tensor::uninitialized({ElementType::Float32, assumedShape(input)});
        for (float& value : noise.writable<float>())
            value = static_cast<float>(random() >> 8) / (1 << 23) - 1;
        return convert(noise, input.type);
    }

    const bool spansType = isInteger(input.type) && bitsOf(input.type) <= (input.quantization ? 16 : 8);
    const CodeRange range = spansType ? codeRangeOf(input.type) : CodeRange{0, 1};
    Tensor noise = Tensor::uninitialized({ElementType::Int32, assumedShape(input)});
    for (std::int32_t& value : noise.writable<std::int32_t>())
        value = static_cast<std::int32_t>(range.lowest + random() % (range.highest - range.lowest + 1));
    return convert(noise, input.type);
}

} // namespace layerscope
