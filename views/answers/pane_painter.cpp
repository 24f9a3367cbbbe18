#include "model/base/text.h"
#include "views/answers/answer_panes.h"
#include "views/common/qt_text.h"
#include "views/common/theme.h"

#include <QPainter>

#include <algorithm>
#include <ranges>

namespace layerscope {
namespace {

constexpr double gap = 12;
constexpr double titleHeight = 22;
constexpr double tagHeight = 15;
constexpr double barHeight = 26;
/// A picture that is enlarged more keeps its square pixels.
constexpr double mostSmoothZoom = 3;

QColor colourOf(AnswerSide side, const Theme& colours)
{
    if (side == AnswerSide::Labels)
        return colours.partition(0);
    return side == AnswerSide::Model ? colours.accent : colours.neutral;
}

void drawElided(QPainter& painter, const QRectF& area, const QString& text, Qt::Alignment alignment = Qt::AlignLeft)
{
    painter.drawText(area, Qt::AlignVCenter | alignment,
                     QFontMetricsF(painter.font()).elidedText(text, Qt::ElideRight, area.width()));
}

/// Black on the colour, which can be read on any picture.
void drawTag(QPainter& painter, const QRectF& area, const QString& text, const QColor& colour)
{
    painter.fillRect(area, colour);
    painter.setPen(Qt::black);
    drawElided(painter, area.adjusted(3, 0, 0, 0), text);
}

QSizeF tagSize(const QPainter& painter, const QString& text, const QRectF& picture)
{
    return {std::min(QFontMetricsF(painter.font()).horizontalAdvance(text) + 7, picture.width()), tagHeight};
}

void paintBoxes(QPainter& painter, const QRectF& picture, const std::vector<DrawnBox>& boxes)
{
    const auto placeOf = [&](const DrawnBox& box) {
        return QRectF(picture.left() + box.area.left() * picture.width(),
                      picture.top() + box.area.top() * picture.height(), box.area.width() * picture.width(),
                      box.area.height() * picture.height());
    };
    painter.setBrush(Qt::NoBrush);
    for (const DrawnBox& box : boxes) {
        painter.setPen(QPen(QColor(0, 0, 0, 150), 3.5));
        painter.drawRect(placeOf(box));
        painter.setPen(box.isDashed ? QPen(Qt::white, 1.5, Qt::DashLine) : QPen(box.colour, 2));
        painter.drawRect(placeOf(box));
    }
    // The surest come first, and a tag that would cover another goes to the box's foot or is left out.
    std::vector<QRectF> taken;
    for (const DrawnBox& box : boxes | std::views::reverse) {
        const QRectF place = placeOf(box);
        const QSizeF size = tagSize(painter, box.text, picture);
        const double left = std::max(picture.left(), std::min(place.left() - 1, picture.right() - size.width()));
        for (const double top : {place.top() - tagHeight, place.top(), place.bottom() - tagHeight}) {
            const QRectF tag({left, top}, size);
            if (top < picture.top() || std::ranges::any_of(taken, [&](const QRectF& o) { return o.intersects(tag); }))
                continue;
            drawTag(painter, taken.emplace_back(tag), box.text, box.isDashed ? QColor(Qt::white) : box.colour);
            break;
        }
    }
}

void paintPicture(QPainter& painter, const QRectF& area, const AnswerPane& pane)
{
    const QRectF picture(area.topLeft(), QSizeF(pane.picture.size()).scaled(area.size(), Qt::KeepAspectRatio));
    painter.setRenderHint(QPainter::SmoothPixmapTransform, picture.width() < mostSmoothZoom * pane.picture.width());
    painter.drawImage(picture, pane.picture);
    painter.setFont(interfaceFont(11, QFont::Medium));
    paintBoxes(painter, picture, pane.boxes);
    double top = picture.bottom() - static_cast<double>(pane.legend.size()) * tagHeight;
    for (const PaneKey& entry : pane.legend) {
        if (top >= picture.top())
            drawTag(painter, {{picture.left(), top}, tagSize(painter, entry.text, picture)}, entry.text, entry.colour);
        top += tagHeight;
    }
}

void paintClasses(QPainter& painter, const QRectF& area, const AnswerPane& pane, const Theme& colours)
{
    constexpr double figureWidth = 56;
    const double height = std::min(barHeight, area.height() / static_cast<double>(pane.classes.size()));
    QRectF row(area.topLeft(), QSizeF(area.width(), height - 3));
    for (const DrawnClass& entry : pane.classes) {
        painter.setPen(Qt::NoPen);
        painter.setBrush(blend(colours.panel, colourOf(pane.side, colours), 0.1));
        painter.drawRoundedRect(row, 3, 3);
        painter.setBrush(blend(colours.panel, colourOf(pane.side, colours), 0.45));
        painter.drawRoundedRect(
            QRectF(row.topLeft(), QSizeF(std::clamp(entry.probability, 0.0, 1.0) * row.width(), row.height())), 3, 3);
        painter.setPen(colours.text);
        painter.setFont(interfaceFont(12, &entry == &pane.classes.front() ? QFont::DemiBold : QFont::Normal));
        drawElided(painter, row.adjusted(6, 0, -figureWidth, 0), (entry.isRight ? "✓ " : "") + entry.name);
        drawElided(painter, row.adjusted(0, 0, -6, 0), qs(percentText(entry.probability)), Qt::AlignRight);
        row.translate(0, height);
    }
}

void paintCurves(QPainter& painter, const QRectF& area, const AnswerPane& pane, const Theme& colours)
{
    const QRectF plot = area.adjusted(0, 4, 0, -titleHeight - 4);
    const QTransform place(plot.width(), 0, 0, plot.height(), plot.left(), plot.top());
    painter.setPen(colours.border);
    painter.setBrush(Qt::NoBrush);
    painter.drawRect(plot.adjusted(0, -4, 0, 4));
    QRectF key(area.left(), area.bottom() - titleHeight, area.width(), titleHeight);
    for (std::size_t index = 0; index < pane.curves.size(); ++index) {
        const DrawnCurve& curve = pane.curves[index];
        const QPolygonF points = place.map(curve.points);
        const QColor colour = colourOf(curve.side, colours);
        const double width = curve.side == AnswerSide::Reference ? 3 : 1.2;
        painter.setPen(QPen(colour, points.size() == 2 ? 4 * width + 3 : width, Qt::SolidLine, Qt::RoundCap));
        if (points.size() == 2)
            painter.drawPoint(points.front());
        else
            painter.drawPolyline(points);
        const QString text = "— " + pane.legend[index].text;
        drawElided(painter, key, text);
        key.setLeft(key.left() + QFontMetricsF(painter.font()).horizontalAdvance(text) + gap);
    }
}

/// The room of each pane with its title, when there are so many in a row.
QSizeF cellOf(const QRectF& area, std::size_t count, std::size_t across)
{
    const std::size_t down = (count + across - 1) / across;
    return {(area.width() + gap) / static_cast<double>(across) - gap,
            (area.height() + gap) / static_cast<double>(down) - gap};
}

/// A picture beside the sides' classes, which are one above the other, or else a grid.
std::vector<QRectF> placesOf(const QRectF& area, const AnswerPanes& panes)
{
    const QImage& first = panes.front().picture;
    const auto fitted = [&](QSizeF cell) {
        const QSizeF room(cell.width(), cell.height() - titleHeight);
        return first.isNull() ? room : QSizeF(first.size()).scaled(room, Qt::KeepAspectRatio);
    };
    std::vector<QRectF> places;
    QRectF rest = area;
    if (!first.isNull() && panes.back().picture.isNull()) {
        const double width = fitted(cellOf(area, 2, 2)).width();
        places.emplace_back(area.topLeft(), QSizeF(width, area.height()));
        rest.setLeft(area.left() + width + gap);
    }
    const std::size_t count = panes.size() - places.size();
    std::size_t across = count;
    if (panes.back().picture.isNull()) {
        across = rest.width() > 1.5 * rest.height() ? count : 1;
    } else {
        for (std::size_t fewer = 1; fewer < count; ++fewer) {
            if (fitted(cellOf(rest, count, fewer)).width() > fitted(cellOf(rest, count, across)).width())
                across = fewer;
        }
    }
    QSizeF cell = cellOf(rest, count, across);
    // Pictures are compared best when they are close together.
    if (!panes.back().picture.isNull() && across > 1)
        cell.setWidth(fitted(cell).width());
    for (std::size_t index = 0; index < count; ++index) {
        const std::size_t row = index / across;
        places.emplace_back(rest.topLeft() + QPointF(static_cast<double>(index % across) * (cell.width() + gap),
                                                     static_cast<double>(row) * (cell.height() + gap)),
                            cell);
    }
    return places;
}

} // namespace

void paintPanes(QPainter& painter, const QRectF& area, const AnswerPanes& panes, const Theme& colours)
{
    if (panes.empty())
        return;
    painter.save();
    painter.setRenderHint(QPainter::Antialiasing);
    const std::vector<QRectF> places = placesOf(area, panes);
    for (std::size_t index = 0; index < panes.size(); ++index) {
        const AnswerPane& pane = panes[index];
        const QRectF body = places[index].adjusted(0, titleHeight, 0, 0);
        if (body.isEmpty())
            continue;
        painter.setFont(interfaceFont(12));
        painter.setPen(colours.mutedText);
        drawElided(painter, {places[index].topLeft(), QSizeF(body.width(), titleHeight)}, pane.title);
        if (!pane.picture.isNull())
            paintPicture(painter, body, pane);
        else if (!pane.classes.empty())
            paintClasses(painter, body, pane, colours);
        else
            paintCurves(painter, body, pane, colours);
    }
    painter.restore();
}

} // namespace layerscope
