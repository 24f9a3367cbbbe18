#include "views/tensor/heat_view.h"

#include "model/base/text.h"
#include "views/common/qt_text.h"

#include <QKeyEvent>
#include <QMouseEvent>
#include <QPainter>

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

constexpr int scaleHeight = 22;
constexpr double largestCell = 120;
constexpr double cellForText = 34;
/// A longer picture is stretched to this, so that it stays more than a line.
constexpr double longestAspect = 4;
constexpr double clickSlop = 4;
constexpr double zoomStep = 1.4;
constexpr int labelPixels = 11;
constexpr int labelGap = 5;
constexpr int longestLabel = 76;
constexpr double closestBorders = 8;

int roomFor(const QStringList& labels)
{
    const QFontMetrics metrics(interfaceFont(labelPixels, QFont::DemiBold));
    int widest = 0;
    for (const QString& label : labels)
        widest = std::max(widest, metrics.horizontalAdvance(label) + 1);
    return labels.isEmpty() ? 0 : std::min(widest, longestLabel) + labelGap;
}

} // namespace

HeatView::HeatView(bool zooms, QWidget* parent) : QWidget(parent), m_zooms(zooms)
{
    setMouseTracking(true);
    setFocusPolicy(Qt::StrongFocus);
    setCursor(Qt::CrossCursor);
    setMinimumSize(60, 60 + scaleHeight);
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
}

void HeatView::setImage(HeatImage heat, CellText cellText)
{
    if (heat.image.size() != m_heat.image.size()) {
        m_zoom = 1;
        m_centre = {0.5, 0.5};
    }
    m_heat = std::move(heat);
    m_cellText = std::move(cellText);
    update();
}

void HeatView::setAxisLabels(QStringList rows, QStringList columns)
{
    m_labelRoom = {roomFor(rows), roomFor(columns)};
    m_rowLabels = std::move(rows);
    m_columnLabels = std::move(columns);
    update();
}

void HeatView::setBlocks(QSize cells)
{
    m_blocks = cells;
    update();
}

void HeatView::setPicked(std::int64_t element)
{
    const std::optional<GridCell> cell = m_heat.grid.cellOf(element);
    if (cell && element != m_picked && !frame().contains(rectOf(*cell).center()))
        panTo(origin() + frame().center() - rectOf(*cell).center());
    m_picked = element;
    update();
}

QRectF HeatView::frame() const
{
    return QRectF(rect()).adjusted(m_labelRoom.x(), m_labelRoom.y(), 0, -scaleHeight);
}

QSizeF HeatView::cellSize() const
{
    const auto columns = static_cast<double>(std::max<std::int64_t>(m_heat.grid.width(), 1));
    const auto rows = static_cast<double>(std::max<std::int64_t>(m_heat.grid.height(), 1));
    const QSizeF shape(std::clamp(columns / rows, 1 / longestAspect, longestAspect), 1);
    const QSizeF whole = shape.scaled(frame().size(), Qt::KeepAspectRatio) * m_zoom;
    return {whole.width() / columns, whole.height() / rows};
}

QPointF HeatView::origin() const
{
    const QSizeF cell = cellSize();
    return frame().center() - QPointF(m_centre.x() * cell.width() * m_heat.grid.width(),
                                      m_centre.y() * cell.height() * m_heat.grid.height());
}

QRectF HeatView::rectOf(const GridCell& cell) const
{
    const QSizeF size = cellSize();
    return {origin() + QPointF(cell.column * size.width(), cell.row * size.height()), size};
}

GridCell HeatView::cellAt(QPointF point) const
{
    point -= origin();
    return {std::llround(std::floor(point.x() / cellSize().width())),
            std::llround(std::floor(point.y() / cellSize().height()))};
}

void HeatView::panTo(QPointF corner)
{
    const auto settle = [](double offset, double picture, double window) {
        const double half = std::min(window / picture / 2, 0.5);
        return picture > 0 ? std::clamp(offset / picture, half, 1 - half) : 0.5;
    };
    const QPointF offset = frame().center() - corner;
    m_centre = {settle(offset.x(), cellSize().width() * m_heat.grid.width(), frame().width()),
                settle(offset.y(), cellSize().height() * m_heat.grid.height(), frame().height())};
    update();
}

void HeatView::zoomAt(QPointF point, double factor)
{
    const double room = largestCell / std::min(cellSize().width(), cellSize().height());
    factor = std::max(std::min(factor, room), 1 / m_zoom);
    const QPointF corner = point + (origin() - point) * factor;
    m_zoom *= factor;
    panTo(corner);
}

void HeatView::paintEvent(QPaintEvent*)
{
    if (m_heat.image.isNull())
        return;
    QPainter painter(this);
    paintScale(painter);
    const QSizeF pixel = cellSize() * static_cast<double>(m_heat.bucket);
    const QRectF whole(origin(), QSizeF(pixel.width() * m_heat.image.width(), pixel.height() * m_heat.image.height()));
    const QRectF seen = whole & frame();
    paintLabels(painter, seen);
    painter.setClipRect(frame());
    const QPointF corner = seen.topLeft() - whole.topLeft();
    painter.setRenderHint(QPainter::SmoothPixmapTransform, std::max(pixel.width(), pixel.height()) < 1);
    painter.drawImage(seen, m_heat.image,
                      QRectF(corner.x() / pixel.width(), corner.y() / pixel.height(), seen.width() / pixel.width(),
                             seen.height() / pixel.height()));
    paintBlocks(painter, seen);
    paintValues(painter);
    if (const std::optional<GridCell> cell = m_heat.grid.cellOf(m_picked)) {
        QRectF mark = rectOf(*cell).adjusted(1, 1, -1, -1);
        const QPointF centre = rectOf(*cell).center();
        mark.setSize(mark.size().expandedTo({6, 6}));
        mark.moveCenter(centre);
        painter.setPen(QPen(Qt::black, 3.5, Qt::SolidLine, Qt::SquareCap, Qt::MiterJoin));
        painter.drawRect(mark);
        painter.setPen(QPen(Qt::white, 1.5));
        painter.drawRect(mark);
    }
    if (hasFocus()) {
        painter.setPen(theme().accent);
        painter.drawRect(seen.adjusted(0, 0, -1, -1));
    }
}

void HeatView::paintValues(QPainter& painter) const
{
    if (!m_cellText || m_heat.isColour || cellSize().width() < cellForText || cellSize().height() < cellForText / 2)
        return;
    painter.setFont(interfaceFont(10));
    const GridCell first = cellAt(frame().topLeft());
    const GridCell last = cellAt(frame().bottomRight());
    for (std::int64_t row = first.row; row <= last.row; ++row) {
        for (std::int64_t column = first.column; column <= last.column; ++column) {
            const std::int64_t element = m_heat.grid.elementAt({column, row});
            if (element == noIndex)
                continue;
            const QString text = m_cellText(element);
            const QRgb under =
                m_heat.image.pixel(static_cast<int>(column / m_heat.bucket), static_cast<int>(row / m_heat.bucket));
            painter.setPen(qGray(under) > 135 ? Qt::black : Qt::white);
            if (painter.fontMetrics().horizontalAdvance(text) <= cellSize().width())
                painter.drawText(rectOf({column, row}), Qt::AlignCenter, text);
        }
    }
}

void HeatView::paintBlocks(QPainter& painter, const QRectF& seen) const
{
    painter.setPen(QPen(theme().panel, 1));
    const QPointF corner = origin();
    if (const double apart = m_blocks.width() * cellSize().width(); apart >= closestBorders) {
        for (double x = corner.x() + apart * (std::floor((seen.left() - corner.x()) / apart) + 1); x < seen.right() - 1;
             x += apart)
            painter.drawLine(QLineF(x, seen.top(), x, seen.bottom()));
    }
    if (const double apart = m_blocks.height() * cellSize().height(); apart >= closestBorders) {
        for (double y = corner.y() + apart * (std::floor((seen.top() - corner.y()) / apart) + 1); y < seen.bottom() - 1;
             y += apart)
            painter.drawLine(QLineF(seen.left(), y, seen.right(), y));
    }
}

/// Where cells are too small for a label each, every few get one, and so does the picked cell.
void HeatView::paintLabels(QPainter& painter, const QRectF& seen) const
{
    constexpr double lineHeight = labelPixels;
    const GridCell picked = m_heat.grid.cellOf(m_picked).value_or(GridCell{noIndex, noIndex});
    for (const bool isRow : {true, false}) {
        const QStringList& labels = isRow ? m_rowLabels : m_columnLabels;
        const std::int64_t chosen = isRow ? picked.row : picked.column;
        const double side = std::max(isRow ? cellSize().height() : cellSize().width(), 1e-3);
        const auto every = static_cast<std::int64_t>(std::ceil(lineHeight / side));
        const int room = (isRow ? m_labelRoom.x() : m_labelRoom.y()) - labelGap;
        for (std::int64_t index = std::max<std::int64_t>(chosen, 0) % every; index < labels.size(); index += every) {
            const QPointF middle = rectOf({index, index}).center();
            const QPointF anchor = isRow ? QPointF(seen.left(), middle.y()) : QPointF(middle.x(), seen.top());
            if (!seen.contains(anchor))
                continue;
            painter.save();
            painter.setFont(interfaceFont(labelPixels, index == chosen ? QFont::DemiBold : QFont::Normal));
            painter.setPen(index == chosen ? theme().text : theme().mutedText);
            painter.translate(anchor);
            painter.rotate(isRow ? 0 : -90);
            painter.drawText(QRectF(isRow ? -room - labelGap : labelGap, -lineHeight, room, 2 * lineHeight),
                             Qt::AlignVCenter | (isRow ? Qt::AlignRight : Qt::AlignLeft),
                             painter.fontMetrics().elidedText(labels[index], Qt::ElideRight, room));
            painter.restore();
        }
    }
}

void HeatView::paintScale(QPainter& painter) const
{
    const QRectF picture =
        QRectF(rectOf({}).topLeft(), rectOf({m_heat.grid.width(), m_heat.grid.height()}).topLeft()) & frame();
    const double span = std::min<double>(std::max(picture.width(), 140.0), width());
    const QRectF bar(std::min(frame().center().x() - span / 2, width() - span), picture.bottom() + 4, span, 4);
    QLinearGradient ramp(bar.topLeft(), bar.topRight());
    for (int eighth = 0; eighth <= 8; ++eighth)
        ramp.setColorAt(eighth / 8.0, heatColour(m_heat.side, eighth / 8.0, theme()));
    if (!m_heat.isColour)
        painter.fillRect(bar, ramp);
    painter.setFont(interfaceFont(10));
    painter.setPen(theme().mutedText);
    const QRectF labels(bar.bottomLeft(), QSizeF(span, scaleHeight - 8));
    painter.drawText(labels, Qt::AlignLeft | Qt::AlignVCenter, qs(numberText(m_heat.range.low)));
    painter.drawText(labels, Qt::AlignRight | Qt::AlignVCenter, qs(numberText(m_heat.range.high)));
    if (m_zooms && m_heat.bucket > 1)
        painter.drawText(labels, Qt::AlignCenter, QString("largest of each %1×%1").arg(m_heat.bucket));
}

void HeatView::mousePressEvent(QMouseEvent* event)
{
    m_pressed = event->position();
    m_originWhenPressed = origin();
}

void HeatView::mouseMoveEvent(QMouseEvent* event)
{
    if (event->buttons() != Qt::NoButton)
        panTo(m_originWhenPressed + event->position() - m_pressed);
    emit hovered(frame().contains(event->position()) ? m_heat.grid.elementAt(cellAt(event->position())) : noIndex);
}

void HeatView::mouseReleaseEvent(QMouseEvent* event)
{
    const std::int64_t element = m_heat.grid.elementAt(cellAt(event->position()));
    if (element != noIndex && frame().contains(m_pressed) &&
        (event->position() - m_pressed).manhattanLength() <= clickSlop)
        emit picked(element);
}

void HeatView::mouseDoubleClickEvent(QMouseEvent* event)
{
    if (m_zooms)
        zoomAt(event->position(), m_zoom > 1 ? 0 : 1.5 * cellForText / cellSize().width());
    m_pressed = {-1, -1};
}

void HeatView::wheelEvent(QWheelEvent* event)
{
    event->setAccepted(m_zooms);
    if (m_zooms)
        zoomAt(event->position(), std::pow(zoomStep, event->angleDelta().y() / 120.0));
}

void HeatView::movePick(int across, int down)
{
    const std::optional<GridCell> from = m_heat.grid.cellOf(m_picked);
    // A second step crosses the gap between two tiles.
    for (const int steps : {1, 2}) {
        const GridCell to = from ? GridCell{from->column + across * steps, from->row + down * steps} : GridCell();
        if (const std::int64_t element = m_heat.grid.elementAt(to); element != noIndex) {
            emit picked(element);
            return;
        }
    }
}

void HeatView::keyPressEvent(QKeyEvent* event)
{
    const std::optional<GridCell> cell = m_heat.grid.cellOf(m_picked);
    const QPointF focus = cell ? rectOf(*cell).center() : frame().center();
    switch (event->key()) {
    case Qt::Key_Left: movePick(-1, 0); break;
    case Qt::Key_Right: movePick(1, 0); break;
    case Qt::Key_Up: movePick(0, -1); break;
    case Qt::Key_Down: movePick(0, 1); break;
    case Qt::Key_Plus:
    case Qt::Key_Equal: zoomAt(focus, m_zooms ? zoomStep : 1); break;
    case Qt::Key_Minus: zoomAt(focus, 1 / zoomStep); break;
    case Qt::Key_0: zoomAt(focus, 0); break;
    default: QWidget::keyPressEvent(event);
    }
}

void HeatView::leaveEvent(QEvent*)
{
    emit hovered(noIndex);
}

} // namespace layerscope
