#include "views/panels/target_table.h"

#include "views/common/qt_text.h"

#include <QHeaderView>

#include <array>

namespace layerscope {
namespace {

constexpr std::array explanations{"Predicted from the target's profile. Double-click a row to show it in the graph.",
                                  "The nodes that it would take",
                                  "Its share of the multiply-adds",
                                  "How many separate pieces it would run",
                                  "The bytes that cross into and out of its partitions on each run",
                                  "The refusal whose removal would gain the most"};

void fill(QTreeWidgetItem& item, const std::vector<std::string>& cells)
{
    for (int column = 0; column < std::ssize(cells); ++column) {
        const bool isFigure = column > 0 && column + 1 < std::ssize(cells);
        item.setText(column, qs(cells[column]));
        item.setTextAlignment(column, Qt::AlignVCenter | (isFigure ? Qt::AlignRight : Qt::AlignLeft));
    }
}

} // namespace

TargetTable::TargetTable(QWidget* parent) : QTreeWidget(parent)
{
    setRootIsDecorated(false);
    setColumnCount(explanations.size());
    fill(*headerItem(), targetTable({}).front());
    for (int column = 0; column < columnCount(); ++column)
        headerItem()->setToolTip(column, explanations[column]);
    header()->setSectionResizeMode(QHeaderView::ResizeToContents);
    header()->setSectionResizeMode(columnCount() - 1, QHeaderView::Stretch);
    // The padding keeps the last figure, which is aligned right, apart from the text that follows it.
    setStyleSheet("QTreeWidget { margin-left: 8px; } QTreeWidget::item { height: 21px; padding-right: 12px; } "
                  "QHeaderView::section { padding-right: 14px; }");
    connect(this, &QTreeWidget::itemActivated, this,
            [this](const QTreeWidgetItem* item) { emit targetPicked(item->data(0, Qt::UserRole).toString()); });
}

void TargetTable::setOutcomes(std::span<const TargetOutcome> outcomes)
{
    clear();
    const TextRows rows = targetTable(outcomes);
    for (std::size_t index = 0; index < outcomes.size(); ++index) {
        auto* item = new QTreeWidgetItem(this);
        fill(*item, rows[index + 1]);
        item->setData(0, Qt::UserRole, qs(outcomes[index].name));
        for (int column = 1; column + 1 < columnCount(); ++column)
            item->setToolTip(column, explanations[column]);
        item->setToolTip(columnCount() - 1, plainToolTip(qs(outcomes[index].topBlocker)));
        item->setToolTip(0, plainToolTip(qs(outcomes[index].release)));
    }
}

void TargetTable::showCancelled()
{
    clear();
    auto* item = new QTreeWidgetItem(this, {"Cancelled. Show this panel again to compare the targets."});
    item->setFlags(Qt::NoItemFlags);
    item->setFirstColumnSpanned(true);
}

void TargetTable::showEvent(QShowEvent* event)
{
    QTreeWidget::showEvent(event);
    emit shown();
}

} // namespace layerscope
