#include "engine/tensors/channels.h"

#include "model/base/error.h"
#include "model/tensor/convert.h"

#include <cstring>

namespace layerscope {
namespace {

bool slicesShareAScale(const Tensor& tensor, std::size_t axis)
{
    if (!tensor.quantization() || tensor.quantization()->isPerTensor())
        return true;
    return isQuantizedPerAxis(tensor.spec()) && perAxisParams(tensor.spec()).axis == axis;
}

} // namespace

std::optional<std::size_t> channelAxisOf(const TensorSpec& spec, AxisOrder order)
{
    if (isQuantizedPerAxis(spec))
        return perAxisParams(spec).axis;
    if (spec.rank() < 2)
        return std::nullopt;
    return order == AxisOrder::Nhwc || spec.rank() < 4 ? spec.rank() - 1 : 1;
}

Tensor sliceAlong(const Tensor& tensor, std::size_t axis, std::int64_t position)
{
    const std::int64_t inner = elementsAfter(tensor.shape(), axis);
    require(position >= 0 && position < tensor.shape()[axis], "channel {}, expected 0 to {}", position,
            tensor.shape()[axis] - 1);
    if (!slicesShareAScale(tensor, axis))
        return sliceAlong(realValues(tensor), axis, position);

    TensorSpec spec = tensor.spec();
    spec.shape[axis] = 1;
    std::int64_t period = elementsFrom(tensor.shape(), axis);
    if (isQuantizedPerAxis(spec)) {
        const PerAxisParams params = perAxisParams(tensor.spec());
        spec.quantization = perTensorQuantization(params.scales[position], params.zeroPoints[position]);
        period = params.period;
    }
    Tensor slice = Tensor::uninitialized(std::move(spec));
    const std::size_t size = sizeOf(tensor.type());
    const std::byte* source = tensor.bytes().data();
    std::byte* target = slice.writableBytes().data();
    for (std::int64_t first = position * inner; first < tensor.count(); first += period, target += inner * size)
        std::memcpy(target, source + first * size, inner * size);
    return slice;
}

std::vector<ChannelFigures> channelFigures(const Tensor& tensor, std::size_t axis, const Tensor& reference,
                                           const std::stop_token& stop)
{
    if (tensor.shape().at(axis) > mostChannels)
        return {};
    if (!slicesShareAScale(tensor, axis))
        return channelFigures(realValues(tensor), axis, reference, stop);
    if (reference && !slicesShareAScale(reference, axis))
        return channelFigures(tensor, axis, realValues(reference), stop);

    std::vector<ChannelFigures> channels;
    for (std::int64_t position = 0; position < tensor.shape()[axis]; ++position) {
        const Tensor channel = sliceAlong(tensor, axis, position);
        channels.push_back({statisticsOf(channel, stop), channel.quantization()});
        if (reference)
            channels.back().error =
                errorBetween(realValues(sliceAlong(reference, axis, position)), realValues(channel));
    }
    return channels;
}

} // namespace layerscope
