#include "model/graph/model_format.h"

#include "model/base/error.h"
#include "model/base/text.h"

namespace layerscope {

std::string extensionOf(const ModelFormat* format)
{
    return "." + lowercase(format->extension.empty() ? format->name : format->extension);
}

void describeNode(const ModelFormat& format, const Graph& graph, Node& node)
{
    node.facts = {};
    std::ignore = attempt([&] { format.describe(graph, node, node.facts); });
}

AxisOrder axisOrderOf(const ModelFormat* format, const Shape& shape, bool holdsPicture)
{
    if (shape.size() < (holdsPicture ? 3 : 4))
        return AxisOrder::Nchw;
    const auto looksLike = [&](AxisOrder order) {
        const auto first = shape.end() - 3;
        const std::int64_t channels = order == AxisOrder::Nchw ? first[0] : first[2];
        if (holdsPicture)
            return channels == 1 || channels == 3;
        // Larger than any common kernel. A feature map of three rows is common too, so planes must also be square.
        constexpr std::int64_t smallestImage = 16;
        return shape.size() == 4 && channels == 3 && first[1] >= smallestImage &&
               (order == AxisOrder::Nchw ? first[2] == first[1] : first[0] >= smallestImage);
    };
    if (looksLike(AxisOrder::Nchw) != looksLike(AxisOrder::Nhwc))
        return looksLike(AxisOrder::Nchw) ? AxisOrder::Nchw : AxisOrder::Nhwc;
    return shape.size() == 3 ? AxisOrder::Nhwc : format->axisOrder;
}

AxisOrder axisOrderOf(const ModelFormat* format, const TensorInfo& tensor, const Shape& shape)
{
    return isNamedChannelsLast(tensor) && shape.size() == 4 ? AxisOrder::Nhwc : axisOrderOf(format, shape);
}

void nameAxesChannelsLast(TensorInfo& tensor)
{
    tensor.dimensionNames = {"batch", "height", "width", "channels"};
}

bool isNamedChannelsLast(const TensorInfo& tensor)
{
    return tensor.dimensionNames.size() == 4 && tensor.dimensionNames.back() == "channels";
}

} // namespace layerscope
