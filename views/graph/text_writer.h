#pragma once

#include <QFont>
#include <QGlyphRun>

#include <string>
#include <unordered_map>

class QPainter;

namespace layerscope {

struct ShapedText {
    QString text;
    double width = 0;
    double ascent = 0;
    QList<QGlyphRun> glyphs;
};

/// Shaping costs more than drawing, and one frame has much the same text as the last.
using ShapedTexts = std::unordered_map<std::string, ShapedText>;

/// Writes many lines in one font. Setting a font for each would be slow on screen and wordy in SVG.
class TextWriter {
public:
    TextWriter(QPainter& painter, const QFont& font, ShapedTexts& known);

    /// Shortens the text to fit between `left` and `right`, and returns the width that it took.
    double write(std::string_view text, double left, double right, double baseline, const QColor& colour,
                 Qt::Alignment alignment = Qt::AlignLeft);

private:
    const ShapedText& shaped(std::string_view text, int room);

    QPainter& m_painter;
    QFont m_font;
    ShapedTexts& m_known;
};

} // namespace layerscope
