#include "views/graph/text_writer.h"

#include "views/common/qt_text.h"

#include <QFontMetricsF>
#include <QPaintEngine>
#include <QPainter>
#include <QTextLayout>
#include <fmt/format.h>

#include <cmath>

namespace layerscope {
namespace {

constexpr std::size_t mostKnown = 4000;

ShapedText shape(const QString& text, const QFont& font)
{
    QTextLayout layout(text, font);
    layout.setCacheEnabled(true);
    layout.beginLayout();
    const QTextLine line = layout.createLine();
    layout.endLayout();
    return {text, line.horizontalAdvance(), line.ascent(), layout.glyphRuns()};
}

} // namespace

TextWriter::TextWriter(QPainter& painter, const QFont& font, ShapedTexts& known)
    : m_painter(painter), m_font(font), m_known(known)
{
    // So that text takes the same room at every zoom.
    m_font.setHintingPreference(QFont::PreferNoHinting);
    painter.setFont(m_font);
}

const ShapedText& TextWriter::shaped(std::string_view text, int room)
{
    if (m_known.size() > mostKnown)
        m_known.clear();
    const auto [entry, isNew] = m_known.try_emplace(
        fmt::format("{} {} {} {}", m_font.pixelSize(), static_cast<int>(m_font.weight()), room, text));
    if (isNew) {
        entry->second = shape(qs(text), m_font);
        if (entry->second.width > room)
            entry->second = shape(QFontMetricsF(m_font).elidedText(qs(text), Qt::ElideRight, room), m_font);
    }
    return entry->second;
}

double TextWriter::write(std::string_view text, double left, double right, double baseline, const QColor& colour,
                         Qt::Alignment alignment)
{
    if (text.empty())
        return 0;
    const ShapedText& line = shaped(text, static_cast<int>(right - left));
    const double share = alignment == Qt::AlignLeft ? 0 : (alignment == Qt::AlignRight ? 1 : 0.5);
    const double x = std::lerp(left, right - line.width, share);
    m_painter.setPen(colour);
    // Glyphs would not stay text in a file.
    if (m_painter.paintEngine()->type() == QPaintEngine::Raster) {
        for (const QGlyphRun& run : line.glyphs)
            m_painter.drawGlyphRun({x, baseline - line.ascent}, run);
    } else {
        m_painter.drawText(QPointF(x, baseline), line.text);
    }
    return line.width;
}

} // namespace layerscope
