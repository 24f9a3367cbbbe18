#pragma once

#include <QColor>
#include <QImage>
#include <QPolygonF>
#include <QRectF>
#include <QString>

#include <vector>

class QPainter;

namespace layerscope {

struct Picture;
struct ShownAnswer;
struct Task;
struct Theme;

enum class AnswerSide : std::uint8_t { Reference, Model, Labels };

struct DrawnBox {
    /// In shares of the picture.
    QRectF area;
    QString text;
    QColor colour;
    bool isDashed = false;
};

struct DrawnClass {
    QString name;
    double probability = 0;
    bool isRight = false;
};

struct DrawnCurve {
    AnswerSide side = AnswerSide::Model;
    /// From 0 to 1 both ways, with the highest value at the top.
    QPolygonF points;
};

struct PaneKey {
    QString text;
    QColor colour;
};

/// One titled part of an answer's drawing: a picture with its boxes or its mask, the best classes, or values.
struct AnswerPane {
    QString title;
    AnswerSide side = AnswerSide::Model;
    QImage picture;
    std::vector<DrawnBox> boxes;
    std::vector<PaneKey> legend;
    std::vector<DrawnClass> classes;
    std::vector<DrawnCurve> curves;
};

using AnswerPanes = std::vector<AnswerPane>;

enum class AnswerLayout : std::uint8_t { SideBySide, Overlaid };

/// Null for a picture without pixels.
QImage imageOf(const Picture& picture);

/// Whether the two layouts differ for this task.
bool canOverlay(const Task& task);

/// For any thread. Empty if the model's answer is not known.
AnswerPanes panesOf(const Task& task, const ShownAnswer& answer, AnswerLayout layout);

/// What the panes show, for a screen reader.
QString wordsOf(const AnswerPanes& panes);

/// In as many rows as makes them largest.
void paintPanes(QPainter& painter, const QRectF& area, const AnswerPanes& panes, const Theme& colours);

} // namespace layerscope
