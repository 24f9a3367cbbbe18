#include "views/answers/answer_panes.h"

#include "engine/answers/answer_text.h"
#include "engine/answers/box_layout.h"
#include "engine/report/shown_answer.h"
#include "model/base/text.h"
#include "model/tensor/convert.h"
#include "views/common/qt_text.h"
#include "views/common/theme.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>
#include <ranges>

namespace layerscope {
namespace {

constexpr std::size_t mostClasses = 5;
constexpr std::size_t mostBoxes = 100;
constexpr std::size_t mostLegendEntries = 6;
constexpr std::size_t mostCurvePoints = 400;
constexpr double maskOpacity = 0.55;
/// Of the ground on which boxes and masks lie when the input is no picture.
constexpr int blankSide = 256;
constexpr QRgb blankGrey = 0xff30343c;
constexpr QRgb differenceColour = 0xffff2828;

/// Gives each class of one drawing the next colour, so that a few classes never share one.
class ClassColours {
public:
    QColor of(int label)
    {
        // Bright enough for black text, and never the red that marks a difference.
        constexpr QRgb colours[] = {0x4fc3f7, 0xffd54f, 0x69f0ae, 0xe59bf5, 0xffa654,
                                    0xc6f253, 0x9fa8ff, 0x4de8e0, 0xffb3cf, 0xd9c7a0};
        return m_given.try_emplace(label, colours[m_given.size() % std::size(colours)]).first->second;
    }

private:
    std::map<int, QRgb> m_given;
};

QString capitalized(const std::string& text)
{
    const QString word = qs(text);
    return word.left(1).toUpper() + word.mid(1);
}

QString nameOf(const Task& task, std::int64_t label)
{
    return qs(inOneLine(task.nameOf(label)));
}

struct Side {
    AnswerSide side;
    QString title;
    const Answer& answer;
};

/// The reference first, if there is one.
std::vector<Side> sidesOf(const ShownAnswer& shown)
{
    std::vector<Side> sides;
    if (shown.reference.isKnown)
        sides.push_back({AnswerSide::Reference, "Reference", shown.reference});
    sides.push_back({AnswerSide::Model, capitalized(shown.subject), shown.model});
    return sides;
}

QImage groundOf(const ShownAnswer& shown)
{
    QImage ground = imageOf(shown.picture);
    if (ground.isNull()) {
        ground = QImage(blankSide, blankSide, QImage::Format_RGB32);
        ground.fill(blankGrey);
    }
    return ground;
}

/// Of a batch or a sequence, the first row on which the sides disagree.
std::optional<std::int64_t> tellingRow(const ShownAnswer& shown)
{
    const auto rows = [](const Answer& answer) { return answer.isKnown ? answer.probabilities.shape().front() : 0; };
    for (std::int64_t row = 0; row < std::min(rows(shown.model), rows(shown.reference)); ++row) {
        if (bestOf(rowOf(shown.model.probabilities, row)) != bestOf(rowOf(shown.reference.probabilities, row)))
            return row;
    }
    return {};
}

/// Which row is shown, if there are several; of a text, by the last tokens before the one that is foretold.
QString placeOf(const Task& task, const Answer& answer, std::int64_t row)
{
    const std::int64_t rows = answer.probabilities.shape().front();
    if (task.kind != TaskKind::Tokens)
        return rows > 1 ? QString(", row %1").arg(row) : "";
    constexpr std::int64_t mostQuoted = 6;
    const std::vector<int> ids = toVector<int>(answer.values);
    const std::int64_t end = std::ssize(ids) - (rows - 1 - row);
    const std::int64_t first = std::max<std::int64_t>(end - mostQuoted, 0);
    return QString(", after “%1%2”")
        .arg(first > 0 ? "…" : "", qs(inOneLine(task.textOf(std::span(ids).subspan(first, end - first)))));
}

AnswerPanes classPanes(const Task& task, const ShownAnswer& shown)
{
    const std::int64_t lastRow = shown.model.probabilities.shape().front() - 1;
    const std::int64_t row = tellingRow(shown).value_or(task.kind == TaskKind::Tokens ? lastRow : 0);
    const int right = shown.right && row == 0 ? shown.right->label : noIndex;
    AnswerPanes panes;
    for (const auto& [side, title, answer] : sidesOf(shown)) {
        const std::span<const float> scores = rowOf(answer.probabilities, row);
        std::vector<int> order(scores.size());
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, std::greater(), [&](int index) { return scores[index]; });
        order.resize(std::min(order.size(), mostClasses));
        AnswerPane& pane = panes.emplace_back(AnswerPane{title + placeOf(task, answer, row), side});
        for (const int index : order)
            pane.classes.push_back({nameOf(task, index), scores[index], index == right});
    }
    const QString label = right == noIndex ? "" : "Labelled " + nameOf(task, right);
    if (!shown.picture.pixels.empty())
        panes.insert(panes.begin(), {label.isEmpty() ? "Input" : label, AnswerSide::Labels, imageOf(shown.picture)});
    else if (!label.isEmpty())
        panes.back().title += " · " + label;
    return panes;
}

std::vector<Box> sureBoxes(std::vector<Box> boxes)
{
    std::erase_if(boxes, [](const Box& box) { return box.score < leastBoxScore; });
    return boxes;
}

QString countOf(const std::vector<Box>& boxes)
{
    return QString(boxes.size() == 1 ? "%1 box" : "%1 boxes").arg(boxes.size());
}

/// What the model's `boxes` make of one of the reference's, if they have it with a score that is too low to count.
QString fallOf(const Box& box, const std::vector<Box>& boxes)
{
    const auto same = std::ranges::find_if(boxes, [&](const Box& other) {
        return other.label == box.label && overlapOf(box.area, other.area) >= matchingOverlap;
    });
    return same == boxes.end() || same->score >= leastBoxScore ? ""
                                                               : QString(", fell to %1").arg(same->score, 0, 'f', 2);
}

/// The surest is added last, so that it lies on top.
void addBoxes(AnswerPane& pane, const Task& task, const std::vector<Box>& boxes, AnswerSide side, bool isDashed,
              ClassColours& colours, const std::vector<Box>& ofModel = {})
{
    for (const Box& box : boxes | std::views::take(mostBoxes) | std::views::reverse) {
        const QRectF area(box.area.left, box.area.top, box.area.width(), box.area.height());
        if (!std::isfinite(area.right() + area.bottom()))
            continue;
        const QString score = side == AnswerSide::Labels ? "" : QString(": %1").arg(box.score, 0, 'f', 2);
        pane.boxes.push_back(
            {area.normalized() & QRectF(0, 0, 1, 1),
             nameOf(task, box.label) + score + (side == AnswerSide::Reference ? fallOf(box, ofModel) : ""),
             colours.of(box.label), isDashed || box.isCrowd});
    }
}

AnswerPanes boxPanes(const Task& task, const ShownAnswer& shown, bool isOverlaid)
{
    const QImage ground = groundOf(shown);
    ClassColours colours;
    AnswerPanes panes;
    for (const auto& [side, title, answer] : sidesOf(shown)) {
        const std::vector<Box> boxes = sureBoxes(answer.boxes);
        const bool isDashed = isOverlaid && side == AnswerSide::Reference;
        const QString heading = title + (isDashed ? ", dashed: " : ": ") + countOf(boxes);
        if (isOverlaid && !panes.empty())
            panes.back().title = heading + " · " + panes.back().title;
        else
            panes.push_back({heading, side, ground});
        addBoxes(panes.back(), task, boxes, side, isDashed, colours, shown.model.boxes);
    }
    if (shown.right) {
        panes.push_back({"Labels: " + countOf(shown.right->boxes), AnswerSide::Labels, ground});
        addBoxes(panes.back(), task, shown.right->boxes, AnswerSide::Labels, false, colours);
    }
    return panes;
}

/// The class under each pixel of the picture, for a mask that covers `frame` of it.
std::vector<std::int32_t> classesOver(QSize size, const Tensor& mask, const Area& frame = {})
{
    const auto cellOf = [](int pixel, int pixels, float start, float extent, std::int64_t cells) {
        const double share = ((pixel + 0.5) / pixels - start) / extent;
        return share >= 0 && share < 1 ? static_cast<std::int64_t>(share * static_cast<double>(cells)) : -1;
    };
    const std::span<const std::int32_t> cells = mask.values<std::int32_t>();
    std::vector<std::int32_t> classes;
    for (int y = 0; y < size.height(); ++y) {
        const std::int64_t row = cellOf(y, size.height(), frame.top, frame.height(), mask.shape()[0]);
        for (int x = 0; x < size.width(); ++x) {
            const std::int64_t column = cellOf(x, size.width(), frame.left, frame.width(), mask.shape()[1]);
            classes.push_back(row < 0 || column < 0 ? unscoredPixel : cells[row * mask.shape()[1] + column]);
        }
    }
    return classes;
}

/// Class 0 is the background by convention, and stays clear. Pixels that `other` classes otherwise are marked.
AnswerPane maskPane(const Task& task, AnswerPane pane, ClassColours& colours, const std::vector<std::int32_t>& classes,
                    const std::vector<std::int32_t>& other = {})
{
    std::map<int, std::int64_t> counts;
    std::int64_t differing = 0;
    auto* pixels = reinterpret_cast<QRgb*>(pane.picture.bits());
    for (std::size_t pixel = 0; pixel < classes.size(); ++pixel) {
        if (classes[pixel] > 0) {
            ++counts[classes[pixel]];
            const int grey = qGray(pixels[pixel]);
            pixels[pixel] = blend(QColor(grey, grey, grey), colours.of(classes[pixel]), maskOpacity).rgb();
        }
        if (!other.empty() && other[pixel] != classes[pixel]) {
            ++differing;
            pixels[pixel] = differenceColour;
        }
    }
    const auto shareOf = [&](std::int64_t count) {
        return qs(percentText(static_cast<double>(count) / static_cast<double>(classes.size())));
    };
    if (!other.empty())
        pane.legend.push_back({"not as the reference: " + shareOf(differing), differenceColour});
    std::vector<std::pair<int, std::int64_t>> largest(counts.begin(), counts.end());
    std::ranges::stable_sort(largest, std::greater(), &std::pair<int, std::int64_t>::second);
    for (const auto& [label, count] : largest | std::views::take(mostLegendEntries))
        pane.legend.push_back({nameOf(task, label) + ": " + shareOf(count), colours.of(label)});
    if (std::ranges::count(classes, 0) == std::ssize(classes))
        pane.title += ": all " + nameOf(task, 0);
    return pane;
}

AnswerPanes maskPanes(const Task& task, const ShownAnswer& shown, bool isOverlaid)
{
    const QImage ground = groundOf(shown);
    AnswerPanes panes;
    ClassColours colours;
    std::vector<std::int32_t> beneath;
    for (const auto& [side, title, answer] : sidesOf(shown)) {
        std::vector<std::int32_t> classes = classesOver(ground.size(), answer.mask);
        if (isOverlaid && side == AnswerSide::Reference)
            beneath = std::move(classes);
        else
            panes.push_back(maskPane(task, {title, side, ground}, colours, classes, beneath));
    }
    if (shown.right && shown.right->values.rank() == 2) {
        panes.push_back(maskPane(task, {"Labels", AnswerSide::Labels, ground}, colours,
                                 classesOver(ground.size(), shown.right->values, shown.right->frame)));
    }
    return panes;
}

/// Where many values share a point, the line visits their lowest and their highest.
QPolygonF curveOf(std::span<const float> values)
{
    const std::size_t points = std::min(values.size(), mostCurvePoints);
    QPolygonF curve;
    for (std::size_t point = 0; point < points; ++point) {
        const std::size_t first = point * values.size() / points;
        auto finite = values.subspan(first, (point + 1) * values.size() / points - first) |
                      std::views::filter([](float value) { return std::isfinite(value); });
        if (finite.empty())
            continue;
        const auto [lowest, highest] = std::ranges::minmax(finite);
        const double x = (static_cast<double>(point) + 0.5) / static_cast<double>(points);
        curve << QPointF(x, lowest) << QPointF(x, highest);
    }
    return curve;
}

AnswerPanes valuePanes(const ShownAnswer& shown)
{
    AnswerPane plot;
    for (const auto& [side, title, answer] : sidesOf(shown)) {
        plot.curves.push_back({side, curveOf(answer.values.values<float>())});
        plot.legend.push_back({title});
    }
    if (shown.right && shown.right->values && shown.right->values.type() == ElementType::Float32) {
        plot.curves.push_back({AnswerSide::Labels, curveOf(shown.right->values.values<float>())});
        plot.legend.push_back({"Targets"});
    }
    QPolygonF all;
    for (const DrawnCurve& curve : plot.curves)
        all << curve.points;
    const QRectF span = all.boundingRect();
    for (DrawnCurve& curve : plot.curves) {
        for (QPointF& point : curve.points)
            point.setY(span.height() > 0 ? (span.bottom() - point.y()) / span.height() : 0.5);
    }
    plot.title = qs(plural(shown.model.values.count(), "value") + ", from " + numberText(span.top()) + " to " +
                    numberText(span.bottom()));
    if (shown.picture.pixels.empty())
        return {plot};
    return {{"Input", AnswerSide::Labels, imageOf(shown.picture)}, plot};
}

} // namespace

QImage imageOf(const Picture& picture)
{
    return QImage(picture.pixels.data(), picture.width, picture.height, qsizetype{3} * picture.width,
                  QImage::Format_RGB888)
        .convertToFormat(QImage::Format_RGB32);
}

bool canOverlay(const Task& task)
{
    return task.kind == TaskKind::Boxes || task.kind == TaskKind::Mask;
}

AnswerPanes panesOf(const Task& task, const ShownAnswer& answer, AnswerLayout layout)
{
    if (!answer.model.isKnown)
        return {};
    switch (task.kind) {
    case TaskKind::Classes:
    case TaskKind::Tokens: return classPanes(task, answer);
    case TaskKind::Boxes: return boxPanes(task, answer, layout == AnswerLayout::Overlaid);
    case TaskKind::Mask: return maskPanes(task, answer, layout == AnswerLayout::Overlaid);
    case TaskKind::Embedding:
    case TaskKind::Values: break;
    }
    return valuePanes(answer);
}

QString wordsOf(const AnswerPanes& panes)
{
    QStringList sentences;
    for (const AnswerPane& pane : panes) {
        QStringList parts;
        for (const DrawnBox& box : pane.boxes | std::views::reverse)
            parts << box.text;
        for (const DrawnClass& entry : pane.classes)
            parts << entry.name + ' ' + qs(percentText(entry.probability));
        for (const PaneKey& entry : pane.legend)
            parts << entry.text;
        sentences << pane.title + (parts.isEmpty() ? "" : " (" + parts.join(", ") + ')');
    }
    return sentences.join(". ");
}

} // namespace layerscope
