#pragma once

#include "engine/kernels/window.h"
#include "engine/operators/operator.h"

/// What convolutions and pools share: a node's strides, dilations and padding as a `Window`, and the order of channels.
/// `image` and `kernel` are sizes along the axes that the window slides on.
namespace layerscope {

Window tfliteWindow(const NodeView& node, const Shape& image, const Shape& kernel);
Window tfliteTransposedWindow(const NodeView& node, const Shape& image, const Shape& kernel, const Shape& output);
/// Of MediaPipe's Convolution2DTransposeBias, which works out its output's size itself.
Window mediaPipeTransposedWindow(const NodeView& node, const Shape& image, const Shape& kernel);

Window onnxWindow(const NodeView& node, const Shape& image, const Shape& kernel);
Window onnxTransposedWindow(const NodeView& node, const Shape& image, const Shape& kernel);

enum class Channels : std::uint8_t { First, Last };

/// A tensor of rank 3 or more, read as a batch of images.
struct Images {
    std::int64_t count = 1;
    std::int64_t channels = 1;
    Shape sizes;

    static Images of(const TensorSpec& tensor, Channels order, std::string_view role);
    Shape shape(Channels order) const;
};

/// [image][channel][pixel] as [image][pixel][channel], and back.
Tensor withChannelsLast(const Tensor& tensor, std::int64_t channels, std::int64_t pixels);
Tensor withChannelsFirst(const Tensor& tensor, std::int64_t channels, std::int64_t pixels);

} // namespace layerscope
