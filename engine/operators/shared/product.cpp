#include "engine/operators/shared/product.h"

#include "engine/kernels/movement/blocks.h"

#include <algorithm>

namespace layerscope {
namespace {

/// An operand of a matrix product.
struct Matrices {
    Shape batch;
    std::int64_t rows = 1;
    std::int64_t columns = 1;
};

Matrices matricesOf(const Shape& shape, bool swapped)
{
    const std::int64_t rows = shape[shape.size() - 2];
    return {{shape.begin(), shape.end() - 2}, swapped ? shape.back() : rows, swapped ? rows : shape.back()};
}

std::int64_t channelOf(const Product& product, std::int64_t element)
{
    const bool first = product.outputOrder == Channels::First;
    return (first ? element / product.shape.window.outputPixels() : element) % product.shape.outputChannels();
}

} // namespace

Product matrixProduct(const TensorSpec& input, const TensorSpec& weights, bool swapInput, bool swapWeights)
{
    require(input.rank() > 0 && weights.rank() > 0, "the operands have shapes {} and {}, expected no scalar",
            shapeText(input.shape), shapeText(weights.shape));
    swapInput = swapInput && input.rank() > 1;
    swapWeights = swapWeights && weights.rank() > 1;
    const Matrices a = matricesOf(input.rank() > 1 ? input.shape : expandDims(input.shape, 0), swapInput);
    const Matrices b = matricesOf(weights.rank() > 1 ? weights.shape : expandDims(weights.shape, 1), swapWeights);
    require(a.columns == b.rows, "the operands have shapes {} and {}: rows of {} do not fit columns of {}",
            shapeText(input.shape), shapeText(weights.shape), a.columns, b.rows);

    const Shape batch = commonShape(a.batch, b.batch);
    Product product;
    product.shape = {
        .window = {{{.input = a.rows, .output = a.rows}}}, .groupInputs = a.columns, .groupOutputs = b.columns};
    product.strides =
        swapWeights ? WeightStrides{.output = b.rows, .input = 1} : WeightStrides{.output = 1, .input = b.columns};
    product.inputOrder = swapInput ? Channels::First : Channels::Last;
    if (elementCount(b.batch) == 1) {
        product.shape.images = elementCount(batch);
    } else {
        product.inputMatrices = StridedView::of(a.batch).broadcastTo(batch);
        product.weightMatrices = StridedView::of(b.batch).broadcastTo(batch);
    }
    product.output = {input.type, batch};
    if (input.rank() > 1)
        product.output.shape.push_back(a.rows);
    if (weights.rank() > 1)
        product.output.shape.push_back(b.columns);
    return product;
}

void addBias(Product& product, const NodeView& node, std::size_t position, std::initializer_list<ElementType> types)
{
    if (!node.hasInput(position))
        return;
    const TensorSpec& bias = node.input(position);
    requireType(bias, types, "the bias");
    require(elementCount(bias.shape) == product.shape.outputChannels(), "the bias has shape {}, expected {} values",
            shapeText(bias.shape), product.shape.outputChannels());
    product.bias = position;
}

Terms termsOf(const Product& product, std::int64_t element)
{
    const ConvShape& shape = product.shape;
    const std::int64_t outputPixels = shape.window.outputPixels();
    const std::int64_t inputPixels = shape.window.inputPixels();
    const std::int64_t repeat = element / shape.outputCount();
    const std::int64_t within = element % shape.outputCount();
    const std::int64_t image = within / (outputPixels * shape.outputChannels());
    const std::int64_t pixel =
        (product.outputOrder == Channels::First ? within : within / shape.outputChannels()) % outputPixels;
    const std::int64_t channel = channelOf(product, element);
    const std::int64_t group = channel / shape.groupOutputs;
    const std::int64_t inputImage = offsetAt(product.inputMatrices, repeat) * shape.images + image;

    Terms terms{channel, inputImage * outputPixels + pixel};
    const std::int64_t firstWeight = offsetAt(product.weightMatrices, repeat) * shape.depth() * shape.outputChannels() +
                                     group * product.strides.group +
                                     channel % shape.groupOutputs * product.strides.output;
    for (std::int64_t tap = 0, taps = shape.window.tapCount(); tap < taps; ++tap) {
        for (std::int64_t i = 0; i < shape.groupInputs; ++i)
            terms.all.push_back({.weight = firstWeight + tap * product.strides.tap + i * product.strides.input});
    }

    const bool channelsFirst = product.inputOrder == Channels::First;
    const std::int64_t pixelStride = channelsFirst ? 1 : shape.inputChannels();
    const std::int64_t channelStride = channelsFirst ? inputPixels : 1;
    const std::int64_t firstInput =
        inputImage * inputPixels * shape.inputChannels() + group * shape.groupInputs * channelStride;
    std::vector<WindowTap> taps;
    shape.window.findTaps(pixel, taps);
    for (const WindowTap& tap : taps) {
        for (std::int64_t i = 0; i < shape.groupInputs; ++i)
            terms.all[tap.index * shape.groupInputs + i].input =
                firstInput + tap.pixel * pixelStride + i * channelStride;
    }
    return terms;
}

std::int64_t biasIndexOf(const Product& product, const Shape& bias, std::int64_t element)
{
    if (product.biasIsPerChannel)
        return channelOf(product, element);
    return offsetAt(StridedView::of(bias).broadcastTo(product.output.shape), element);
}

} // namespace layerscope
