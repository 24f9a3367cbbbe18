#include "views/tensor/value_table.h"

#include "views/common/qt_text.h"

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

/// Qt's headers count pixels in an int.
constexpr std::int64_t mostSections = 4'000'000;

} // namespace

void ValueTable::setSource(Source source)
{
    if (source == m_source)
        return;
    beginResetModel();
    m_source = std::move(source);
    endResetModel();
}

std::int64_t ValueTable::elementAt(const QModelIndex& index) const
{
    return m_source.grid.elementAt({index.column(), index.row()});
}

QModelIndex ValueTable::indexOf(std::int64_t element) const
{
    const std::optional<GridCell> cell = m_source.grid.cellOf(element);
    const bool isListed = cell && cell->row < mostSections && cell->column < mostSections;
    return isListed ? index(static_cast<int>(cell->row), static_cast<int>(cell->column)) : QModelIndex();
}

int ValueTable::rowCount(const QModelIndex& parent) const
{
    return parent.isValid() ? 0 : static_cast<int>(std::min(m_source.grid.height(), mostSections));
}

int ValueTable::columnCount(const QModelIndex& parent) const
{
    return parent.isValid() ? 0 : static_cast<int>(std::min(m_source.grid.width(), mostSections));
}

QVariant ValueTable::data(const QModelIndex& index, int role) const
{
    const std::int64_t element = elementAt(index);
    if (element == noIndex)
        return {};
    const TensorSummary& summary = *m_source.summary;
    if (role == Qt::DisplayRole)
        return qs(cellText(summary, m_source.side, element, m_source.view));
    if (role == Qt::ToolTipRole)
        return qs(elementText(summary, element));
    if (role == Qt::TextAlignmentRole)
        return static_cast<int>(Qt::AlignRight | Qt::AlignVCenter);
    if (role == Qt::ForegroundRole) {
        const double value = valueOf(summary, m_source.side, element);
        return !std::isfinite(value) ? nonFiniteColour() : value == 0 ? theme().mutedText : theme().text;
    }
    return {};
}

QVariant ValueTable::headerData(int section, Qt::Orientation orientation, int role) const
{
    if (role == Qt::TextAlignmentRole)
        return static_cast<int>(Qt::AlignRight | Qt::AlignVCenter);
    if (role != Qt::DisplayRole)
        return {};
    if (!m_source.wraps)
        return QString::number(section);
    return orientation == Qt::Horizontal ? QString("+%1").arg(section)
                                         : QString::number(section * m_source.grid.width());
}

} // namespace layerscope
