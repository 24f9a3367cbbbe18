#include "engine/tensors/scatter.h"

#include <cmath>

namespace layerscope {

Scatter scatterOf(const Tensor& reference, const Tensor& value)
{
    constexpr std::size_t cells = 200;
    if (!reference || !value || reference.count() != value.count())
        return {};
    const Tensor across = realValues(reference);
    const Tensor up = realValues(value);
    Scatter scatter{.range = extremesOf(across)};
    scatter.range.include(extremesOf(up));
    const double cellsPerUnit = scatter.range.width() > 0 ? (cells - 1) / scatter.range.width() : 0;
    const auto cellOf = [&](float real) {
        return static_cast<std::size_t>((real - scatter.range.lowest) * cellsPerUnit);
    };

    std::vector<ScatterPoint> grid(cells * cells);
    const std::span<const float> xs = across.values<float>();
    const std::span<const float> ys = up.values<float>();
    for (std::int64_t element = 0; element < across.count(); ++element) {
        if (!std::isfinite(xs[element]) || !std::isfinite(ys[element])) {
            ++scatter.nonFinite;
            continue;
        }
        ScatterPoint& point = grid[cellOf(ys[element]) * cells + cellOf(xs[element])];
        if (point.count++ == 0)
            point = {xs[element], ys[element], 1, element};
    }
    std::erase_if(grid, [](const ScatterPoint& point) { return point.count == 0; });
    scatter.points = std::move(grid);
    return scatter;
}

} // namespace layerscope
