#pragma once

#include "views/tensor/heat_image.h"

#include <QStringList>
#include <QWidget>

#include <functional>

namespace layerscope {

/// Shows a heat image over its colour scale. A click or the arrow keys pick an element.
class HeatView : public QWidget {
    Q_OBJECT

public:
    using CellText = std::function<QString(std::int64_t element)>;

    /// One that zooms also pans by dragging, and writes the values into cells that are large enough.
    explicit HeatView(bool zooms, QWidget* parent = nullptr);

    void setImage(HeatImage heat, CellText cellText = {});
    /// One for each row and for each column, or none.
    void setAxisLabels(QStringList rows, QStringList columns);
    /// Draws the borders of blocks of this many cells, where they are far enough apart. A side of 0 has none.
    void setBlocks(QSize cells);
    const HeatImage& heat() const { return m_heat; }
    /// Scrolls to it if it is out of sight.
    void setPicked(std::int64_t element);
    QRectF rectOf(const GridCell& cell) const;

signals:
    void picked(std::int64_t element);
    /// `noIndex` when the pointer is on no element.
    void hovered(std::int64_t element);

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void leaveEvent(QEvent* event) override;

private:
    QRectF frame() const;
    QSizeF cellSize() const;
    QPointF origin() const;
    GridCell cellAt(QPointF point) const;
    void zoomAt(QPointF point, double factor);
    void panTo(QPointF corner);
    void movePick(int across, int down);
    void paintValues(QPainter& painter) const;
    void paintBlocks(QPainter& painter, const QRectF& seen) const;
    void paintLabels(QPainter& painter, const QRectF& seen) const;
    void paintScale(QPainter& painter) const;

    bool m_zooms;
    HeatImage m_heat;
    CellText m_cellText;
    QStringList m_rowLabels;
    QStringList m_columnLabels;
    /// What the labels take, at the left and at the top.
    QPoint m_labelRoom;
    QSize m_blocks{0, 0};
    std::int64_t m_picked = noIndex;
    double m_zoom = 1;
    /// The point of the picture, in fractions of its size, that is in the middle of the frame.
    QPointF m_centre{0.5, 0.5};
    QPointF m_pressed;
    QPointF m_originWhenPressed;
};

} // namespace layerscope
