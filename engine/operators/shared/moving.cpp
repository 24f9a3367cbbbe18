#include "engine/operators/shared/moving.h"

#include "model/graph/model_format.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <numeric>

namespace layerscope {

Kernel producing(TensorSpec output, std::function<void(Frame&)> run)
{
    if (byteSizeOf(output) == 0)
        run = [](Frame& frame) { frame.output(); };
    return {{std::move(output)}, std::move(run)};
}

Kernel giving(const Tensors& values)
{
    Kernel kernel{{}, [values](Frame& frame) {
                      for (std::size_t position = 0; position < values.size(); ++position)
                          frame.setOutput(position, values[position]);
                  }};
    for (const Tensor& value : values)
        kernel.outputs.push_back(value.spec());
    return kernel;
}

Kernel sharingInput(const NodeView& node, Shape shape)
{
    const TensorSpec& input = node.input(0);
    if (elementCount(shape) != elementCount(input.shape)) {
        fail("the new shape {} has {} elements, expected the {} of the input's {}", shapeText(shape),
             elementCount(shape), elementCount(input.shape), shapeText(input.shape));
    }
    return {{{input.type, std::move(shape)}}, [](Frame& frame) { frame.setOutput(0, frame.input(0)); }};
}

Kernel copyingView(const NodeView& node, const StridedView& view, Shape shape)
{
    return producing({node.input(0).type, std::move(shape)}, [view](Frame& frame) {
        copyStrided(frame.input(0), view, frame.output(), StridedView::of(view.shape));
    });
}

Kernel copyingView(const NodeView& node, const StridedView& view)
{
    return copyingView(node, view, view.shape);
}

Tensor scalarOf(ElementType type, double value)
{
    return value == 0 ? Tensor::zeros({type}) : convert(Tensor::of<double>({}, {value}), type);
}

Tensor zeroOfOutput(const NodeView& node)
{
    const QuantizationPtr& quantization = node.declaredOutput().quantization;
    const ElementType type = node.input(0).type;
    const bool quantized = node.format().declaresTensors && quantization && isInteger(type);
    return scalarOf(type, quantized ? static_cast<double>(quantization->zeroPoint()) : 0);
}

std::vector<std::size_t> distinctAxes(std::size_t rank, const Shape& axes)
{
    std::vector<std::size_t> distinct;
    for (const std::int64_t written : axes) {
        const std::size_t axis = unsignedAxis(rank, written);
        require(std::ranges::count(distinct, axis) == 0, "axis {} is given twice, expected once", axis);
        distinct.push_back(axis);
    }
    return distinct;
}

Shape countingUpTo(std::size_t count)
{
    Shape numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
}

Shape axesBetween(const Shape& shape, std::size_t first, std::size_t last)
{
    return {shape.begin() + static_cast<std::ptrdiff_t>(first), shape.begin() + static_cast<std::ptrdiff_t>(last)};
}

Shape joinedShapes(Shape first, const Shape& second)
{
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

} // namespace layerscope
