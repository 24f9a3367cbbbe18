#include "views/common/qt_text.h"
#include "views/graph/scene_painter.h"

#include <QFontMetrics>
#include <QPainter>

namespace layerscope {
namespace {

constexpr int narrowestBlock = 4;
constexpr int swatch = 8;
constexpr int legendSpacing = 10;

/// Plain arithmetic, since this runs for every card of every frame.
class PixelMap {
public:
    PixelMap(const QTransform& transform, QSize size)
        : m_scale{transform.m11(), transform.m22()}, m_shift{transform.dx(), transform.dy()},
          m_pixels{0, 0, static_cast<double>(size.width()), static_cast<double>(size.height())}
    {
    }

    /// Empty for a box that is out of sight.
    QRect operator()(const Box& box) const
    {
        const Box mapped{box.left * m_scale.x + m_shift.x, box.top * m_scale.y + m_shift.y,
                         box.right * m_scale.x + m_shift.x, box.bottom * m_scale.y + m_shift.y};
        if (!mapped.overlaps(m_pixels))
            return {};
        const double left = std::max(mapped.left, 0.0);
        const double top = std::max(mapped.top, 0.0);
        return {static_cast<int>(left), static_cast<int>(top),
                std::max(static_cast<int>(std::min(mapped.right, m_pixels.right) - left), narrowestBlock),
                std::max(static_cast<int>(std::min(mapped.bottom, m_pixels.bottom) - top), 1)};
    }

private:
    Point m_scale;
    Point m_shift;
    Box m_pixels;
};

int entryWidth(const QFontMetrics& metrics, const LegendEntry& entry)
{
    return swatch + 5 + metrics.horizontalAdvance(qs(entry.text)) + legendSpacing;
}

} // namespace

void paintBlocks(QPainter& painter, const Scene& scene, const SceneLook& look, const QTransform& toPixels, QSize size)
{
    const Theme& colours = *look.colours;
    const PixelMap pixelsOf(toPixels, size);
    painter.setRenderHint(QPainter::Antialiasing, false);
    for (const Outline& outline : scene.layout.outlines)
        painter.fillRect(pixelsOf(outline.box), blend(colours.canvas, colours.partition(outline.group), 0.25));

    // Hotter cards come later, so that none hides under a cooler one.
    std::vector<std::pair<float, int>> hot;
    std::vector<bool> taken(static_cast<std::size_t>(size.width()) * size.height());
    const auto paint = [&](int card, bool onTop) {
        const QRect block = pixelsOf(scene.layout.nodes[card]);
        const std::size_t corner = static_cast<std::size_t>(block.top()) * size.width() + block.left();
        if (block.isEmpty() || (taken[corner] && !onTop))
            return;
        taken[corner] = true;
        const CardMarks marks = look.marks[card];
        const QColor colour = marks.found ? colours.text : look.colouring.cards[card].colour;
        painter.fillRect(block, marks.dimmed ? blend(colours.canvas, colour, 0.5) : colour);
    };
    for (int card = 0; card < std::ssize(scene.cards); ++card) {
        const float heat = look.marks[card].found ? 2 : look.colouring.cards[card].heat;
        if (heat >= 0.5)
            hot.emplace_back(heat, card);
        else
            paint(card, false);
    }
    std::ranges::stable_sort(hot, {}, &std::pair<float, int>::first);
    for (const auto& [heat, card] : hot)
        paint(card, true);
    for (const int card : {look.current, look.selected}) {
        if (const QRect block = card < 0 ? QRect() : pixelsOf(scene.layout.nodes[card]); !block.isEmpty())
            painter.fillRect(block.adjusted(-2, -1, 2, 1), colours.highlight);
    }
}

int legendWidth(const Colouring& colouring)
{
    const QFontMetrics metrics(interfaceFont(11));
    int width = legendSpacing;
    for (const LegendEntry& entry : colouring.legend)
        width += entryWidth(metrics, entry);
    return colouring.hint.empty() ? width : 2 * legendSpacing + metrics.horizontalAdvance(qs(colouring.hint));
}

void paintLegend(QPainter& painter, const Colouring& colouring, const Theme& colours)
{
    const QFontMetrics metrics(interfaceFont(11));
    const int baseline = legendHeight / 2 + 4;
    painter.setFont(interfaceFont(11));
    painter.setRenderHint(QPainter::Antialiasing);
    int x = legendSpacing;
    for (const LegendEntry& entry : colouring.legend) {
        painter.setPen(Qt::NoPen);
        painter.setBrush(entry.colour);
        painter.drawRoundedRect(QRect(x, (legendHeight - swatch) / 2, swatch, swatch), 2, 2);
        painter.setPen(colours.mutedText);
        painter.drawText(x + swatch + 5, baseline, qs(entry.text));
        x += entryWidth(metrics, entry);
    }
    painter.setPen(colours.mutedText);
    painter.drawText(x, baseline, qs(colouring.hint));
}

} // namespace layerscope
