#pragma once

#include "engine/compare/comparison.h"
#include "engine/tensors/scatter.h"

#include <QWidget>

class QCustomPlot;
class QLabel;
class QPushButton;

namespace layerscope {

class Job;

/// One layer's error up close: its figures, its channels or slices as bars, and its values against the reference's.
/// In either plot a click or the arrow keys pick.
class LayerErrorView : public QWidget {
    Q_OBJECT

public:
    explicit LayerErrorView(QWidget* parent = nullptr);

    /// `layer` is one of the comparison's, or null.
    void setLayer(std::shared_ptr<const Comparison> comparison, const LayerError* layer, const QString& title);

signals:
    void inputPicked(std::size_t input);
    /// A row-major index into the layer's measured tensor.
    void elementPicked(std::int64_t element);

protected:
    void changeEvent(QEvent* event) override;
    void showEvent(QShowEvent* event) override;
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    void startScatter();
    void drawParts();
    void drawScatter();
    void describePartAt(const QMouseEvent* event);
    void pickPart(std::ptrdiff_t part);
    void pickPoint(std::ptrdiff_t point);
    void pickPointAt(const QMouseEvent* event);
    /// Empty if there is no such part.
    QString partText(std::ptrdiff_t part) const;
    const std::vector<PartError>& parts() const;

    std::shared_ptr<const Comparison> m_comparison;
    const LayerError* m_layer = nullptr;
    /// The points furthest from the diagonal come first.
    Scatter m_scatter;
    /// What was picked, or -1.
    std::ptrdiff_t m_part = -1;
    std::ptrdiff_t m_point = -1;
    Job* m_job;
    QLabel* m_hint;
    QWidget* m_content;
    QLabel* m_figures;
    QPushButton* m_worstInput;
    QCustomPlot* m_partsPlot;
    QCustomPlot* m_scatterPlot;
};

} // namespace layerscope
