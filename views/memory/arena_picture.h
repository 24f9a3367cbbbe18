#pragma once

#include "engine/memory/memory_use.h"
#include "views/common/theme.h"

#include <QRectF>

class QPainter;

namespace layerscope {

/// A plan drawn in a rectangle: steps run to the right, and offsets upward. The use must have a plan, and outlive it.
class ArenaPicture {
public:
    ArenaPicture(const MemoryUse& use, const QRectF& frame);

    /// The step and the block are marked as selected. Either may be `noIndex`.
    void paint(QPainter& painter, const Theme& colours, int step = noIndex, int block = noIndex) const;

    QRectF rectOf(const MemoryBlock& block) const;
    /// These give `noIndex` where there is none. Of blocks that lie in each other, it is the smallest.
    int blockAt(const QPointF& point) const;
    int stepAt(const QPointF& point) const;

private:
    double xOf(double step) const;
    double yOf(std::int64_t offset) const;
    QRectF columnOf(int step) const;
    void paintAxes(QPainter& painter, const Theme& colours) const;
    void paintBlocks(QPainter& painter, const Theme& colours) const;
    void paintLevels(QPainter& painter, const Theme& colours) const;

    const MemoryUse& m_use;
    const MemoryPlan& m_plan;
    QRectF m_area;
    /// The offset at the upper edge.
    std::int64_t m_top = 1;
};

} // namespace layerscope
