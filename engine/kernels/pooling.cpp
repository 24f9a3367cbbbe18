#include "engine/kernels/pooling.h"

#include "engine/kernels/parallel.h"

#include <algorithm>
#include <limits>

namespace layerscope {
namespace {

constexpr std::int64_t outputsWorthAThread = 16'384;

/// Calls `visit(output pixel, input pixel)` for each tap, in kernel order. An output pixel stays on one thread.
template <class Visit>
void forEachTap(const PoolShape& shape, std::int64_t outputs, int threads, Visit visit)
{
    if (outputs == 0)
        return;
    const std::int64_t step = shape.window.runStep();
    parallelFor(threads, outputs / shape.channels, divideUp(outputsWorthAThread, shape.channels),
                [&](std::int64_t pixel, std::int64_t last) {
                    std::vector<WindowTap> taps;
                    while (pixel < last) {
                        const std::int64_t length = std::min(shape.window.findTaps(pixel, taps), last - pixel);
                        for (std::int64_t i = 0; i < length; ++i, ++pixel) {
                            for (const WindowTap& tap : taps)
                                visit(pixel, tap.pixel + i * step);
                        }
                    }
                });
}

/// How many taps of an output lie before `end`.
std::int64_t tapsBefore(const WindowAxis& axis, std::int64_t output, std::int64_t end)
{
    const std::int64_t distance = end - (output * axis.stride - axis.padBefore);
    return distance <= 0 ? 0 : std::min(divideUp(distance, axis.dilation), axis.kernel);
}

} // namespace

void poolSums(const PoolShape& shape, std::span<const double> input, std::span<double> sums, int threads)
{
    const std::int64_t channels = shape.channels;
    std::ranges::fill(sums, 0);
    forEachTap(shape, std::ssize(sums), threads, [=](std::int64_t to, std::int64_t from) {
        for (std::int64_t c = 0; c < channels; ++c)
            sums[to * channels + c] += input[from * channels + c];
    });
}

void poolMaxima(const PoolShape& shape, std::span<const double> input, std::span<double> maxima,
                std::span<std::int64_t> pixels, int threads)
{
    const std::int64_t channels = shape.channels;
    std::ranges::fill(maxima, -std::numeric_limits<double>::infinity());
    std::ranges::fill(pixels, -1);
    forEachTap(shape, std::ssize(maxima), threads, [=](std::int64_t to, std::int64_t from) {
        for (std::int64_t c = 0; c < channels; ++c) {
            const std::int64_t at = to * channels + c;
            const double value = input[from * channels + c];
            if (!pixels.empty() && (pixels[at] < 0 || value > maxima[at]))
                pixels[at] = from;
            maxima[at] = std::max(maxima[at], value);
        }
    });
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
