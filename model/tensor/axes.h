#pragma once

#include "model/tensor/tensor.h"

#include <cstdint>
#include <span>
#include <string_view>

namespace layerscope {

/// Where the channels are: before the rows and columns (planar), or after them (interleaved).
enum class AxisOrder : std::uint8_t { Nchw, Nhwc };

/// "nchw" or "nhwc"
std::string_view nameOf(AxisOrder order);
/// In either case. Throws for any other name.
AxisOrder axisOrderNamed(std::string_view name);

/// A tensor as a batch of images.
struct ImageSize {
    std::int64_t batch = 1;
    std::int64_t channels = 1;
    std::int64_t height = 1;
    std::int64_t width = 1;

    bool operator==(const ImageSize&) const = default;
};

/// A short shape is aligned to the right; all axes before the last three make up the batch.
ImageSize imageSizeOf(Shape shape, AxisOrder order);
Shape imageShape(const ImageSize& size, AxisOrder order);
/// Not quantized. Throws if such a tensor is over the limits.
TensorSpec imageSpec(const ImageSize& size, AxisOrder order, ElementType type);

/// The product of the sizes from `axis` on. `elementsAfter` leaves that axis out.
std::int64_t elementsFrom(const Shape& shape, std::size_t axis);

/// The scales of a tensor that has one for each position along an axis. The spans point into its quantization.
struct PerAxisParams {
    std::size_t axis = 0;
    /// The scales start again after this many elements.
    std::int64_t period = 0;
    std::span<const float> scales;
    std::span<const std::int64_t> zeroPoints;
};

bool isQuantizedPerAxis(const TensorSpec& spec);
/// Throws unless the tensor has exactly one scale for each position along its quantized axis.
PerAxisParams perAxisParams(const TensorSpec& spec);

/// The row-major index of the element at `position`, and back. Both throw for one outside the shape.
std::int64_t elementAt(const Shape& shape, const Shape& position);
Shape positionOf(const Shape& shape, std::int64_t element);
/// "[0, 12, 9, 17]"
std::string positionText(const Shape& position);

/// Whole numbers between commas, spaces or crosses, perhaps in brackets: "1,3,224,224", "1×3×8", "[0, 2]".
Shape parseIntegers(std::string_view text);

} // namespace layerscope
