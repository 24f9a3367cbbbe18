#include "engine/stepping/replacement.h"

#include "engine/runtime/fitting.h"
#include "model/base/error.h"
#include "model/graph/model_format.h"
#include "model/tensor/convert.h"

#include <algorithm>

namespace layerscope {
namespace {

void storeReal(Tensor& tensor, std::int64_t element, double real)
{
    TensorSpec one{tensor.type()};
    if (const QuantizationPtr& all = tensor.quantization()) {
        const std::size_t index = ScaleIndexer(*all, tensor.shape())(element);
        one.quantization = perTensorQuantization(all->scales[index], all->zeroPoints[index]);
    }
    const Tensor stored = storeAs(Tensor::of<double>({}, {real}), one, Ties::ToEven);
    std::ranges::copy(stored.bytes(), tensor.writableBytes().begin() + element * stored.byteSize());
}

} // namespace

Tensor fittedTo(const Model& model, TensorId id, const Tensor& array, const Tensor& current)
{
    const Graph& graph = model.graphs.at(id.graph);
    const TensorInfo& info = graph.tensors.at(id.tensor);
    const std::optional<Shape> shape = current ? current.shape() : info.shape;
    if (shape && !shapeFits(array.shape(), *shape))
        fail("the array has shape {}, but \"{}\" has {}", shapeText(array.shape()), tensorLabel(graph, id.tensor),
             shapeText(*shape));

    const TensorSpec wanted = current ? current.spec() : TensorSpec{info.type, {}, info.quantization};
    if (wanted.type == array.type() || wanted.type == ElementType::Unknown)
        return array.withQuantization(wanted.quantization);
    const bool isReal = isFloat(array.type()) || array.quantization();
    require(isReal && (wanted.quantization || isFloat(wanted.type)), "the array is {}, but \"{}\" is {}",
            nameOf(array.type()), tensorLabel(graph, id.tensor), nameOf(wanted.type));
    return storeAs(realValues(array), wanted, model.format->ties);
}

Tensor withElement(const Tensor& tensor, std::int64_t element, double real)
{
    require(element >= 0 && element < tensor.count(), "there is no element {}: the tensor has {}", element,
            tensor.count());
    Tensor changed = tensor.clone();
    storeReal(changed, element, real);
    return changed;
}

Tensor withChannelZeroed(const Tensor& tensor, std::size_t axis, std::int64_t channel)
{
    const std::int64_t inner = elementsAfter(tensor.shape(), axis);
    const std::int64_t channels = tensor.shape()[axis];
    require(channel >= 0 && channel < channels, "there is no channel {}: the tensor has {}", channel, channels);
    const Tensor zeros = storeAs(Tensor::zeros({ElementType::Float32, tensor.shape()}), tensor.spec(), Ties::ToEven);
    const auto width = static_cast<std::int64_t>(sizeOf(tensor.type()));
    Tensor changed = tensor.clone();
    for (std::int64_t first = channel * inner; first < tensor.count(); first += channels * inner)
        std::ranges::copy(zeros.bytes().subspan(first * width, inner * width),
                          changed.writableBytes().begin() + first * width);
    return changed;
}

} // namespace layerscope
