#pragma once

#include "engine/kernels/window.h"
#include "engine/operators/shared/operator.h"

/// What convolutions and pools share: the geometry of a window, and the order of channels.
namespace layerscope {

/// Throws unless the value is at least `least`, and so small that no product of two can overflow.
std::int64_t boundedSize(std::int64_t value, std::int64_t least, std::string_view what);
/// Without padding or an output size yet.
WindowAxis axisOf(std::int64_t input, std::int64_t kernel, std::int64_t stride, std::int64_t dilation);
/// An odd amount leaves its extra pixel at the end, unless `extraBefore`.
void sharePadding(WindowAxis& axis, std::int64_t total, bool extraBefore = false);
void padToKeepSize(WindowAxis& axis, bool extraBefore = false);
/// Throws, saying that the window is larger than its input, unless it `fits`.
void requireRoom(const WindowAxis& axis, bool fits);
/// The size that a transposed convolution gives before any padding is cut off.
std::int64_t spreadSize(const WindowAxis& axis);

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
