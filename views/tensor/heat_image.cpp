#include "views/tensor/heat_image.h"

#include "model/tensor/convert.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace layerscope {
namespace {

constexpr std::int64_t longestSide = 2048;
constexpr int shades = 255;

/// Stops along viridis, which reads in order for every kind of colour vision, and in grey.
constexpr std::array<QRgb, 9> viridis{0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c,
                                      0x28ae80, 0x5ec962, 0xaddc30, 0xfde725};

std::int64_t squareSide(double cells)
{
    return std::max<std::int64_t>(std::llround(std::ceil(std::sqrt(cells))), 1);
}

double salienceOf(double value)
{
    return std::isfinite(value) ? std::abs(value) : std::numeric_limits<double>::infinity();
}

struct Sample {
    std::int64_t element = noIndex;
    double value = 0;

    void keepIfLouder(const Sample& other)
    {
        if (element == noIndex || salienceOf(other.value) > salienceOf(value))
            *this = other;
    }
};

/// The values behind a picture, before they have colours.
struct Samples {
    std::vector<Sample> pixels;
    QSize size;
    std::int64_t bucket = 1;
    Sample peak;
    std::optional<ValueRange> range;
};

Samples sample(const TensorSummary& summary, const CellGrid& grid, ValueSide side, const std::stop_token& stop)
{
    Samples samples;
    if (summary.values.count() == 0)
        return samples;
    samples.bucket = divideUp(std::max(grid.width(), grid.height()), longestSide);
    samples.size = QSize(static_cast<int>(divideUp(grid.width(), samples.bucket)),
                         static_cast<int>(divideUp(grid.height(), samples.bucket)));
    samples.pixels.resize(static_cast<std::size_t>(samples.size.width()) * samples.size.height());
    for (std::int64_t row = 0; row < grid.height(); ++row) {
        throwIfCancelled(stop);
        for (std::int64_t column = 0; column < grid.width(); ++column) {
            const std::int64_t element = grid.elementAt({column, row});
            if (element == noIndex)
                continue;
            const Sample found{element, valueOf(summary, side, element)};
            samples.pixels[row / samples.bucket * samples.size.width() + column / samples.bucket].keepIfLouder(found);
            samples.peak.keepIfLouder(found);
            const ValueRange point{found.value, found.value};
            if (std::isfinite(found.value))
                samples.range = unite(samples.range.value_or(point), point);
        }
    }
    return samples;
}

/// At a rail that the reference passes or, without a reference, at one that is not just a ReLU's zero.
bool isClipped(const TensorSummary& summary, std::int64_t element)
{
    const Tensor& values = summary.values;
    if (!values.quantization() || !isInteger(values.type()))
        return false;
    const CodeRange codes = codeRangeOf(values.type());
    const double code = storedValueAt(values, element);
    const bool isHighest = code == static_cast<double>(codes.highest);
    if (!isHighest && code != static_cast<double>(codes.lowest))
        return false;
    if (!summary.reference)
        return realValueAt(values, element) != 0;
    const double step = values.quantization()->scales[ScaleIndexer(*values.quantization(), values.shape())(element)];
    return valueOf(summary, ValueSide::Difference, element) * (isHighest ? -1 : 1) > step / 2;
}

int shadeOf(double value, const ValueRange& range)
{
    const double fraction = (value / 2 - range.low / 2) / (range.high / 2 - range.low / 2);
    return std::isnan(fraction) ? shades / 2
                                : static_cast<int>(std::lround(std::clamp(fraction, 0.0, 1.0) * (shades - 1)));
}

ValueRange scaleFor(const Samples& samples, const HeatOptions& options)
{
    const ValueRange range = options.range.value_or(samples.range.value_or(ValueRange()));
    const double reach = std::max(std::abs(range.low), std::abs(range.high));
    return options.side == ValueSide::Difference ? ValueRange{-reach, reach} : range;
}

HeatImage colour(const TensorSummary& summary, const CellGrid& grid, const Samples& samples, const HeatOptions& options,
                 const Theme& colours)
{
    HeatImage heat{grid,
                   QImage(samples.size, QImage::Format_ARGB32),
                   samples.bucket,
                   scaleFor(samples, options),
                   options.side,
                   samples.peak.element,
                   options.colourAxis.has_value()};
    std::array<QRgb, shades> ramp{};
    for (int shade = 0; shade < shades; ++shade)
        ramp[shade] = heatColour(options.side, shade / (shades - 1.0), colours).rgb();
    const std::int64_t colourStride =
        options.colourAxis ? elementsAfter(summary.values.shape(), *options.colourAxis) : 0;
    // The scale of a difference has red at its negative end.
    const QRgb clipped = (options.side == ValueSide::Difference ? colours.text : colours.error).rgb();
    auto* pixel = reinterpret_cast<QRgb*>(heat.image.bits());
    for (const Sample& found : samples.pixels) {
        const auto channel = [&](int index) {
            return shadeOf(valueOf(summary, options.side, found.element + index * colourStride), heat.range);
        };
        if (found.element == noIndex)
            *pixel++ = qRgba(0, 0, 0, 0);
        else if (!std::isfinite(found.value))
            *pixel++ = options.marksNonFinite ? nonFiniteColour().rgb() : qRgba(0, 0, 0, 0);
        else if (options.marksClipped && isClipped(summary, found.element))
            *pixel++ = clipped;
        else
            *pixel++ =
                options.colourAxis ? qRgb(channel(0), channel(1), channel(2)) : ramp[shadeOf(found.value, heat.range)];
    }
    return heat;
}

} // namespace

PlaneAxes naturalAxes(const Shape& shape, AxisOrder order)
{
    if (shape.size() >= 4) {
        const std::size_t rows = shape.size() - (order == AxisOrder::Nhwc ? 3 : 2);
        if (shape[rows] > 1 && shape[rows + 1] > 1)
            return {rows, rows + 1};
    }
    PlaneAxes axes;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] > 1)
            axes = {axes.columns, axis};
    }
    return axes;
}

CellGrid::CellGrid(const Shape& shape, const PlaneAxes& axes, std::int64_t element, std::optional<std::size_t> tileAxis)
{
    if (elementCount(shape) == 0)
        return;
    const auto along = [&](std::optional<std::size_t> axis) {
        return axis ? Run{shape[*axis], elementsAfter(shape, *axis)} : Run();
    };
    m_rows = along(axes.rows);
    m_columns = along(axes.columns);
    m_tiles = along(tileAxis);
    m_first = element;
    for (const Run& run : {m_rows, m_columns, m_tiles})
        m_first -= run.indexOf(element) * run.stride;
    m_tileWidth = axes.rows ? m_columns.length : squareSide(static_cast<double>(m_columns.length));
    m_tileHeight = axes.rows ? m_rows.length : divideUp(m_columns.length, m_tileWidth);
    const double tallness = static_cast<double>(m_tileHeight + 1) / static_cast<double>(m_tileWidth + 1);
    m_tilesAcross = std::min(squareSide(static_cast<double>(m_tiles.length) * tallness), m_tiles.length);
    m_tilesDown = divideUp(m_tiles.length, m_tilesAcross);
}

std::int64_t CellGrid::elementAt(const GridCell& cell) const
{
    if (cell.column < 0 || cell.row < 0 || cell.column >= width() || cell.row >= height())
        return noIndex;
    const std::int64_t tile = cell.row / (m_tileHeight + 1) * m_tilesAcross + cell.column / (m_tileWidth + 1);
    const std::int64_t x = cell.column % (m_tileWidth + 1);
    const std::int64_t index = cell.row % (m_tileHeight + 1) * m_tileWidth + x;
    if (tile >= m_tiles.length || x == m_tileWidth || index >= m_rows.length * m_columns.length)
        return noIndex;
    return m_first + tile * m_tiles.stride + index / m_columns.length * m_rows.stride +
           index % m_columns.length * m_columns.stride;
}

std::optional<GridCell> CellGrid::cellOf(std::int64_t element) const
{
    if (element < 0 || m_tileWidth == 0)
        return std::nullopt;
    const std::int64_t tile = m_tiles.indexOf(element);
    const std::int64_t index = m_rows.indexOf(element) * m_columns.length + m_columns.indexOf(element);
    const GridCell cell{tile % m_tilesAcross * (m_tileWidth + 1) + index % m_tileWidth,
                        tile / m_tilesAcross * (m_tileHeight + 1) + index / m_tileWidth};
    return elementAt(cell) == element ? std::optional(cell) : std::nullopt;
}

HeatImage renderHeat(const TensorSummary& summary, const CellGrid& grid, const HeatOptions& options,
                     const Theme& colours, const std::stop_token& stop)
{
    HeatOptions settled = options;
    if (options.colourAxis && !options.range)
        settled.range = summary.statistics().range;
    return colour(summary, grid, sample(summary, grid, options.side, stop), settled, colours);
}

std::vector<HeatImage> renderComparison(const TensorSummary& summary, std::int64_t element, const Theme& colours,
                                        const std::stop_token& stop)
{
    const Shape& shape = summary.values.shape();
    const CellGrid grid(shape, naturalAxes(shape, summary.order), element);
    if (!summary.reference)
        return {renderHeat(summary, grid, {}, colours, stop)};
    const Samples reference = sample(summary, grid, ValueSide::Reference, stop);
    const Samples own = sample(summary, grid, ValueSide::Own, stop);
    std::optional<ValueRange> range = own.range ? own.range : reference.range;
    if (range && reference.range)
        range = unite(*range, *reference.range);
    return {colour(summary, grid, reference, {ValueSide::Reference, range}, colours),
            colour(summary, grid, own, {ValueSide::Own, range}, colours),
            renderHeat(summary, grid, {ValueSide::Difference}, colours, stop)};
}

std::int64_t firstElementOfChannel(const TensorSummary& summary, std::optional<std::int64_t> channel)
{
    if (summary.worstFirst.empty())
        return 0;
    return channel.value_or(summary.worstFirst.front()) * elementsAfter(summary.values.shape(), *summary.channelAxis);
}

std::optional<std::size_t> stackedAxis(const TensorSummary& summary, const PlaneAxes& axes)
{
    const bool stacks =
        summary.channelAxis && !axes.holds(summary.channelAxis) && summary.values.shape()[*summary.channelAxis] > 1;
    return stacks ? summary.channelAxis : std::nullopt;
}

std::optional<std::size_t> colourAxisOf(const TensorSummary& summary, const PlaneAxes& axes)
{
    const std::optional<std::size_t> axis = stackedAxis(summary, axes);
    return axis && summary.values.shape()[*axis] == 3 ? axis : std::nullopt;
}

QColor heatColour(ValueSide side, double fraction, const Theme& colours)
{
    if (side == ValueSide::Difference)
        return blend(colours.dark ? colours.card : colours.canvas, fraction < 0.5 ? colours.error : colours.accent,
                     std::abs(2 * fraction - 1));
    const double position = fraction * (viridis.size() - 1);
    const std::size_t stop = std::min(static_cast<std::size_t>(position), viridis.size() - 2);
    return blend(viridis[stop], viridis[stop + 1], position - static_cast<double>(stop));
}

QColor nonFiniteColour()
{
    return 0xff2bd6;
}

} // namespace layerscope
