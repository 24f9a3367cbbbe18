#pragma once

#include "model/tensor/tensor.h"

#include <cstdint>
#include <span>
#include <vector>

/// Reading a tensor between and beyond its elements.
namespace layerscope {

/// What lies beyond the ends of an axis. `Symmetric` repeats the last element, and `Reflect` does not.
enum class Overhang : std::uint8_t { Constant, Reflect, Edge, Wrap, Symmetric };

/// The position on a non-empty axis that stands in for `position`, or −1 if a constant does.
std::int64_t foldedOnto(std::int64_t size, std::int64_t position, Overhang overhang);

struct Tap {
    std::int64_t index = 0;
    float weight = 0;
};

using Taps = std::vector<Tap>;

struct Interpolation {
    bool cubic = false;
    float cubicCoefficient = -0.75F;
    /// Above 1 the filter is widened, so that shrinking does not alias.
    float stretch = 1;
    Overhang overhang = Overhang::Edge;
    /// The weights are scaled to add up to 1.
    bool normalized = false;

    /// Taps that weigh nothing or read the constant are left out.
    Taps tapsAt(float position, std::int64_t size) const;
};

/// Position j of the axis becomes the weighted sum that `taps[j]` gives. For float32.
Tensor resampleAxis(const Tensor& source, std::size_t axis, std::span<const Taps> taps);

/// How TFLite lays the resized grid over the input's.
struct GridAlignment {
    bool alignCorners = false;
    bool halfPixelCenters = false;
};

/// TFLite's two resizes of an NHWC tensor that is not empty. Integer codes are exact with its reference kernels.
Tensor resizeNearest(const Tensor& source, std::int64_t height, std::int64_t width, GridAlignment alignment);
Tensor resizeBilinear(const Tensor& source, std::int64_t height, std::int64_t width, GridAlignment alignment);

} // namespace layerscope
