#pragma once

#include "engine/kernels/window.h"

#include <cstdint>
#include <span>
#include <vector>

/// Pools over images of any rank, with channels innermost. They work in double, which holds every code and every sum of
/// codes exactly. Padding takes no part.
namespace layerscope {

struct PoolShape {
    Window window;
    std::int64_t channels = 1;
};

void poolSums(const PoolShape& shape, std::span<const double> input, std::span<double> sums, int threads);

/// `pixels`, unless it is empty, gets the input pixel of the first largest value.
void poolMaxima(const PoolShape& shape, std::span<const double> input, std::span<double> maxima,
                std::span<std::int64_t> pixels, int threads);

/// For each output pixel of one image, how many of its taps lie inside the input, or inside its padding too.
std::vector<double> tapCounts(const Window& window, bool countPadding);

} // namespace layerscope
