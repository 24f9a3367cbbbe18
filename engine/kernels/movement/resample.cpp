#include "engine/kernels/movement/resample.h"

#include "engine/kernels/fixed_point.h"
#include "engine/kernels/movement/strided_copy.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace layerscope {
namespace {

float cubicWeight(float distance, float a)
{
    if (distance <= 1)
        return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return distance < 2 ? ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a : 0;
}

/// Input steps to output steps.
struct Ratio {
    std::int64_t input;
    std::int64_t output;

    float value() const { return static_cast<float>(input) / static_cast<float>(output); }
};

Ratio ratioOf(std::int64_t input, std::int64_t output, GridAlignment alignment)
{
    return alignment.alignCorners && output > 1 ? Ratio{input - 1, output - 1} : Ratio{input, output};
}

Shape nearestPositions(std::int64_t input, std::int64_t output, GridAlignment alignment)
{
    const float scale = ratioOf(input, output, alignment).value();
    Shape positions;
    for (std::int64_t j = 0; j < output; ++j) {
        const float exact = (static_cast<float>(j) + (alignment.halfPixelCenters ? 0.5F : 0)) * scale;
        positions.push_back(
            std::min(static_cast<std::int64_t>(alignment.alignCorners ? std::round(exact) : exact), input - 1));
    }
    return positions;
}

/// The two positions around a sample. Weights are floats, or integers in units of 1/1024.
template <class Weight>
struct Neighbours {
    std::int64_t low;
    std::int64_t high;
    Weight lowWeight;
    Weight highWeight;
};

template <class Weight>
std::vector<Neighbours<Weight>> neighboursAlong(std::int64_t input, std::int64_t output, GridAlignment alignment)
{
    const Ratio ratio = ratioOf(input, output, alignment);
    const auto inside = [&](auto index) { return std::clamp<std::int64_t>(index, 0, input - 1); };
    std::vector<Neighbours<Weight>> all;
    for (std::int64_t j = 0; j < output; ++j) {
        if constexpr (std::is_integral_v<Weight>) {
            const std::int64_t step = (1024 * ratio.input + ratio.output / 2) / ratio.output;
            const std::int64_t position = j * step + (alignment.halfPixelCenters ? step / 2 - 512 : 0);
            const std::int64_t low = inside(position / 1024);
            const std::int64_t fraction = position - 1024 * low;
            all.push_back({low, inside((position + 1023) / 1024), 1024 - fraction, fraction});
        } else {
            const float half = alignment.halfPixelCenters ? 0.5F : 0;
            const float position = (static_cast<float>(j) + half) * ratio.value() - half;
            const std::int64_t low = inside(std::floor(position));
            const float fraction = position - static_cast<float>(low);
            all.push_back({low, inside(std::ceil(position)), 1 - fraction, fraction});
        }
    }
    return all;
}

template <class T, class Weight>
void blendCorners(const Tensor& source, Tensor& target, GridAlignment alignment)
{
    const std::int64_t height = source.shape()[1];
    const std::int64_t width = source.shape()[2];
    const std::int64_t depth = source.shape()[3];
    const auto rows = neighboursAlong<Weight>(height, target.shape()[1], alignment);
    const auto columns = neighboursAlong<Weight>(width, target.shape()[2], alignment);
    T* out = target.writable<T>().data();
    for (std::int64_t batch = 0; batch < source.shape()[0]; ++batch) {
        for (const Neighbours<Weight> y : rows) {
            const T* top = source.values<T>().data() + (batch * height + y.low) * width * depth;
            const T* bottom = top + (y.high - y.low) * width * depth;
            for (const Neighbours<Weight> x : columns) {
                for (std::int64_t c = 0; c < depth; ++c) {
                    const Weight sum = top[x.low * depth + c] * y.lowWeight * x.lowWeight +
                                       bottom[x.low * depth + c] * y.highWeight * x.lowWeight +
                                       top[x.high * depth + c] * y.lowWeight * x.highWeight +
                                       bottom[x.high * depth + c] * y.highWeight * x.highWeight;
                    if constexpr (std::is_integral_v<Weight>)
                        *out++ = static_cast<T>(roundingShift(sum, 20));
                    else
                        *out++ = static_cast<T>(std::is_integral_v<T> ? sum + 0.5F : sum);
                }
            }
        }
    }
}

} // namespace

std::int64_t foldedOnto(std::int64_t size, std::int64_t position, Overhang overhang)
{
    if (position >= 0 && position < size)
        return position;
    if (overhang == Overhang::Constant)
        return -1;
    if (overhang == Overhang::Edge || size == 1)
        return position < 0 ? 0 : size - 1;
    const std::int64_t period = overhang == Overhang::Wrap ? size : 2 * size - (overhang == Overhang::Reflect ? 2 : 0);
    const std::int64_t phase = (position % period + period) % period;
    return phase < size ? phase : period - phase - (overhang == Overhang::Symmetric ? 1 : 0);
}

Taps Interpolation::tapsAt(float position, std::int64_t size) const
{
    // Far enough to be outside any tensor, and near enough for an integer. NaN goes to the low end.
    const double centre = std::fmin(std::fmax(position, -0x1p40), 0x1p40);
    const double reach = (cubic ? 2.0 : 1.0) * stretch;
    Taps taps;
    float total = 0;
    const auto last = static_cast<std::int64_t>(std::floor(centre + reach));
    for (auto at = static_cast<std::int64_t>(std::floor(centre - reach)) + 1; at <= last; ++at) {
        const float distance = static_cast<float>(std::abs(static_cast<double>(at) - centre)) / stretch;
        const Tap tap{foldedOnto(size, at, overhang), cubic ? cubicWeight(distance, cubicCoefficient) : 1 - distance};
        if (tap.index >= 0 && tap.weight != 0) {
            taps.push_back(tap);
            total += tap.weight;
        }
    }
    for (Tap& tap : taps)
        tap.weight /= normalized ? total : 1;
    return taps;
}

Tensor resampleAxis(const Tensor& source, std::size_t axis, std::span<const Taps> taps)
{
    Shape shape = source.shape();
    const std::int64_t size = std::exchange(shape[axis], std::ssize(taps));
    const std::int64_t inner = elementsAfter(shape, axis);
    Tensor target = Tensor::zeros({ElementType::Float32, shape});
    float* out = target.writable<float>().data();
    for (std::int64_t slab = 0, slabs = elementsBetween(shape, 0, axis); slab < slabs; ++slab) {
        const float* in = source.values<float>().data() + slab * size * inner;
        for (const Taps& sum : taps) {
            for (const Tap tap : sum) {
                for (std::int64_t i = 0; i < inner; ++i)
                    out[i] += tap.weight * in[tap.index * inner + i];
            }
            out += inner;
        }
    }
    return target;
}

Tensor resizeNearest(const Tensor& source, std::int64_t height, std::int64_t width, GridAlignment alignment)
{
    const Tensor widened = takeAlong(source, 2, nearestPositions(source.shape()[2], width, alignment));
    return takeAlong(widened, 1, nearestPositions(source.shape()[1], height, alignment));
}

Tensor resizeBilinear(const Tensor& source, std::int64_t height, std::int64_t width, GridAlignment alignment)
{
    Tensor target = Tensor::uninitialized({source.type(), {source.shape()[0], height, width, source.shape()[3]}});
    switch (source.type()) {
    case ElementType::Float32: blendCorners<float, float>(source, target, alignment); break;
    case ElementType::UInt8: blendCorners<std::uint8_t, float>(source, target, alignment); break;
    case ElementType::Int8: blendCorners<std::int8_t, std::int64_t>(source, target, alignment); break;
    case ElementType::Int16: blendCorners<std::int16_t, std::int64_t>(source, target, alignment); break;
    default: refuseType(source.type());
    }
    return target;
}

} // namespace layerscope
