#pragma once

#include "model/graph/model.h"

#include <QWidget>

#include <memory>

class QLabel;
class QLineEdit;

namespace layerscope {

struct MemoryUse;

/// The blocks of a plan over time. A click picks a tensor or a step's node, and so do the arrow keys.
class ArenaPlot : public QWidget {
    Q_OBJECT

public:
    explicit ArenaPlot(QWidget* parent = nullptr);

    /// Null, or one without a plan, leaves it empty.
    void setUse(std::shared_ptr<const MemoryUse> use);
    void setSelection(NodeId node, TensorId tensor);
    /// Indices into the plan, or `noIndex`.
    int selectedStep() const { return m_step; }
    int selectedBlock() const { return m_block; }

signals:
    void nodePicked(layerscope::NodeId node);
    void tensorPicked(layerscope::TensorId tensor);

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    QString textAt(const QPointF& point) const;
    void pickStep(int step);

    std::shared_ptr<const MemoryUse> m_use;
    int m_step = noIndex;
    int m_block = noIndex;
};

/// The plot under a summary, with fields for the device's memory.
class ArenaPanel : public QWidget {
    Q_OBJECT

public:
    explicit ArenaPanel(QWidget* parent = nullptr);

    ArenaPlot& plot() const { return *m_plot; }
    void setUse(const std::shared_ptr<const MemoryUse>& use);
    /// As `--sram` and `--flash` spell them; empty for no limit.
    void setLimits(const QString& sram, const QString& flash);
    QString summary() const;

signals:
    void limitsEdited(const QString& sram, const QString& flash);

private:
    ArenaPlot* m_plot;
    QLabel* m_summary;
    QLineEdit* m_sram;
    QLineEdit* m_flash;
};

} // namespace layerscope
