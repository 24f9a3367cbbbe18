#pragma once

#include <QWidget>

#include <vector>

class QCustomPlot;
class QLabel;

namespace layerscope {

/// One node of a run, in execution order.
struct NodeCost {
    int node = 0;
    QString label;
    /// NaN until it has run.
    double milliseconds = 0;
    std::int64_t liveBytes = 0;
};

/// Time for each node as bars, and the memory that live tensors take as a line.
/// A click or the arrow keys pick a node.
class RunCostPlot : public QWidget {
    Q_OBJECT

public:
    explicit RunCostPlot(QWidget* parent = nullptr);

    /// `sizesKnown` is false if some shapes are open, which makes the memory a lower bound.
    void setCosts(std::vector<NodeCost> entries, bool sizesKnown);
    /// What a runtime needs for these tensors, as a sentence. May be empty.
    void setArena(const QString& text);
    void setSelectedNode(int node);
    QString summary() const;

signals:
    void nodePicked(int node);

protected:
    void showEvent(QShowEvent* event) override;
    void changeEvent(QEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    const NodeCost* entryAt(const QPointF& pixel) const;
    void summarize(bool sizesKnown);
    void redraw();

    QCustomPlot* m_plot;
    QLabel* m_summary;
    QLabel* m_arena;
    std::vector<NodeCost> m_entries;
    int m_selectedNode = -1;
};

} // namespace layerscope
