#pragma once

#include "engine/report/tensor_subject.h"
#include "views/common/theme.h"

#include <QImage>

#include <optional>
#include <stop_token>
#include <vector>

namespace layerscope {

/// Which axes of a tensor run down and across a picture. With no row axis, the columns wrap to fill a square.
struct PlaneAxes {
    std::optional<std::size_t> rows;
    std::optional<std::size_t> columns;

    bool holds(std::optional<std::size_t> axis) const { return axis && (axis == rows || axis == columns); }
    bool operator==(const PlaneAxes&) const = default;
};

/// An image's rows and columns, or else the last two axes that have a length.
PlaneAxes naturalAxes(const Shape& shape, AxisOrder order);

struct GridCell {
    std::int64_t column = 0;
    std::int64_t row = 0;
};

/// Lays elements out as cells: one plane of a tensor, or the planes along an axis as a contact sheet.
class CellGrid {
public:
    CellGrid() = default;
    /// The plane that holds `element`.
    CellGrid(const Shape& shape, const PlaneAxes& axes, std::int64_t element, std::optional<std::size_t> tileAxis = {});

    std::int64_t width() const { return m_tilesAcross * (m_tileWidth + 1) - 1; }
    std::int64_t height() const { return m_tilesDown * (m_tileHeight + 1) - 1; }
    /// `noIndex` between tiles and outside.
    std::int64_t elementAt(const GridCell& cell) const;
    /// Nothing for an element of another plane.
    std::optional<GridCell> cellOf(std::int64_t element) const;

    bool operator==(const CellGrid&) const = default;

private:
    struct Run {
        std::int64_t length = 1;
        std::int64_t stride = 1;

        std::int64_t indexOf(std::int64_t element) const { return element / stride % length; }
        bool operator==(const Run&) const = default;
    };

    std::int64_t m_first = 0;
    Run m_rows;
    Run m_columns;
    Run m_tiles;
    std::int64_t m_tileWidth = 0;
    std::int64_t m_tileHeight = 0;
    std::int64_t m_tilesAcross = 1;
    std::int64_t m_tilesDown = 1;
};

struct HeatOptions {
    ValueSide side = ValueSide::Own;
    /// The ends of the colour scale; by default, those of the values shown.
    std::optional<ValueRange> range;
    bool marksNonFinite = true;
    bool marksClipped = false;
    /// An axis of three channels, to draw as red, green and blue. The grid is that of the first.
    std::optional<std::size_t> colourAxis;

    bool operator==(const HeatOptions&) const = default;
};

struct HeatImage {
    CellGrid grid;
    /// A pixel for each cell, or for each square of `bucket` cells: its NaN, or else its value furthest from 0.
    QImage image;
    std::int64_t bucket = 1;
    ValueRange range;
    ValueSide side = ValueSide::Own;
    /// The element that is not finite, or else furthest from 0.
    std::int64_t peak = noIndex;
    /// Red, green and blue, not a colour scale.
    bool isColour = false;
};

/// Needs no window. A tensor without elements gives a null image.
HeatImage renderHeat(const TensorSummary& summary, const CellGrid& grid, const HeatOptions& options,
                     const Theme& colours, const std::stop_token& stop = {});

/// The reference, the tensor and their difference, the first two on one colour scale, for the plane that holds
/// `element`. Without a reference, only the tensor.
std::vector<HeatImage> renderComparison(const TensorSummary& summary, std::int64_t element, const Theme& colours,
                                        const std::stop_token& stop = {});

/// The first element of a channel; of the worst one if none is given.
std::int64_t firstElementOfChannel(const TensorSummary& summary, std::optional<std::int64_t> channel = {});
/// The channel axis, if it is not one of the picture's own.
std::optional<std::size_t> stackedAxis(const TensorSummary& summary, const PlaneAxes& axes);
/// That axis, if it has three channels.
std::optional<std::size_t> colourAxisOf(const TensorSummary& summary, const PlaneAxes& axes);

/// The colour at this fraction of a side's scale.
QColor heatColour(ValueSide side, double fraction, const Theme& colours);
QColor nonFiniteColour();

} // namespace layerscope
