#include "engine/kernels/products/pooling.h"

#include "engine/kernels/parallel.h"
#include "engine/kernels/simd_targets.h"

#include <algorithm>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/kernels/products/pooling.cpp"
#include <hwy/foreach_target.h>

#include "engine/kernels/simd_partial.h"

HWY_BEFORE_NAMESPACE();
namespace layerscope::HWY_NAMESPACE {
namespace {

void poolPixel(PoolKind kind, const double* input, std::span<const WindowTap> taps, std::span<double> output)
{
    const hn::ScalableTag<double> d;
    const std::int64_t channels = std::ssize(output);
    for (std::int64_t c = 0; c < channels; c += lanesOf<decltype(d)>) {
        auto result = hn::Set(d, kind == PoolKind::Sum ? 0 : -std::numeric_limits<double>::infinity());
        for (const WindowTap& tap : taps) {
            const auto values = loadUpTo(d, input + tap.pixel * channels + c, channels - c);
            result = kind == PoolKind::Sum ? result + values : hn::IfThenElse(values > result, values, result);
        }
        storeUpTo(result, d, &output[c], channels - c);
    }
}

} // namespace
} // namespace layerscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace layerscope {
namespace {

constexpr std::int64_t outputsWorthAThread = 16'384;

/// How many taps of an output lie before `end`.
std::int64_t tapsBefore(const WindowAxis& axis, std::int64_t output, std::int64_t end)
{
    const std::int64_t distance = end - (output * axis.stride - axis.padBefore);
    return distance <= 0 ? 0 : std::min(divideUp(distance, axis.dilation), axis.kernel);
}

} // namespace

HWY_EXPORT(poolPixel);

void poolImages(const PoolShape& shape, PoolKind kind, std::span<const double> input, std::span<double> output,
                int threads)
{
    if (output.empty())
        return;
    const std::int64_t channels = shape.channels;
    const std::int64_t step = shape.window.runStep() * channels;
    parallelFor(threads, std::ssize(output) / channels, divideUp(outputsWorthAThread, channels),
                [&](std::int64_t pixel, std::int64_t last) {
                    std::vector<WindowTap> taps;
                    while (pixel < last) {
                        const std::int64_t length = std::min(shape.window.findTaps(pixel, taps), last - pixel);
                        for (std::int64_t i = 0; i < length; ++i, ++pixel)
                            HWY_DYNAMIC_DISPATCH(poolPixel)(kind, input.data() + i * step, taps,
                                                            output.subspan(pixel * channels, channels));
                    }
                });
}

void findMaxima(const PoolShape& shape, std::span<const double> input, std::span<std::int64_t> pixels)
{
    const std::int64_t channels = shape.channels;
    std::vector<WindowTap> taps;
    for (std::int64_t first = 0; first < std::ssize(pixels); first += channels) {
        shape.window.findTaps(first / channels, taps);
        for (std::int64_t c = 0; c < channels; ++c) {
            const auto largest =
                std::ranges::max_element(taps, {}, [&](WindowTap tap) { return input[tap.pixel * channels + c]; });
            pixels[first + c] = largest == taps.end() ? -1 : largest->pixel;
        }
    }
}

std::vector<double> tapCounts(const Window& window, bool countPadding)
{
    std::vector<double> counts{1};
    for (const WindowAxis& axis : window.axes) {
        std::vector<double> finer;
        for (const double outer : counts) {
            for (std::int64_t output = 0; output < axis.output; ++output) {
                const std::int64_t along = countPadding
                                               ? tapsBefore(axis, output, axis.input + axis.padAfter)
                                               : tapsBefore(axis, output, axis.input) - tapsBefore(axis, output, 0);
                finer.push_back(outer * static_cast<double>(along));
            }
        }
        counts = std::move(finer);
    }
    return counts;
}

} // namespace layerscope
#endif
