#include "views/panels/differences_panel.h"

#include "engine/diff/diff_text.h"
#include "model/base/text.h"
#include "views/common/qt_text.h"
#include "views/common/theme.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QLabel>
#include <QPlainTextEdit>
#include <QScopedValueRollback>
#include <QTreeView>

#include <algorithm>

namespace layerscope {

/// A row for the file, if it differs, then its inputs and outputs, then its layers.
class DifferenceTable : public QAbstractTableModel {
public:
    enum Column : std::uint8_t { Change, Place, Aspects, ColumnCount };

    using QAbstractTableModel::QAbstractTableModel;

    void setDiff(std::shared_ptr<const ModelDiff> diff)
    {
        beginResetModel();
        m_diff = std::move(diff);
        m_rows.assign(m_diff && !m_diff->ofModel.empty() ? 1 : 0, nullptr);
        for (const auto list : {&ModelDiff::ends, &ModelDiff::layers}) {
            for (std::size_t entry = 0; m_diff && entry < ((*m_diff).*list).size(); ++entry)
                m_rows.push_back(&((*m_diff).*list)[entry]);
        }
        endResetModel();
    }

    /// Null for the file's row.
    const DiffEntry* entryAt(int row) const { return m_rows[row]; }

    int rowOf(NodeId node) const
    {
        const auto found = std::ranges::find_if(m_rows, [&](const DiffEntry* entry) {
            return entry && entry->after && entry->after->graph == node.graph &&
                   std::ranges::binary_search(entry->after->nodes, node.node);
        });
        return found == m_rows.end() ? -1 : static_cast<int>(found - m_rows.begin());
    }

    QString detailsAt(int row) const
    {
        const DiffEntry* entry = entryAt(row);
        QStringList lines{qs(printable(entry ? entryTitle(*entry) : "The file"))};
        for (const Difference& difference : differencesAt(row))
            lines << qs(printable("• " + differenceText(difference)));
        if (entry && entry->status() == DiffEntry::Status::Removed)
            lines << "Only the earlier model has it, and the number is that model's.";
        return lines.join('\n');
    }

    int rowCount(const QModelIndex& parent) const override
    {
        return parent.isValid() ? 0 : static_cast<int>(m_rows.size());
    }
    int columnCount(const QModelIndex& parent) const override { return parent.isValid() ? 0 : ColumnCount; }

    QVariant headerData(int section, Qt::Orientation orientation, int role) const override
    {
        static constexpr const char* titles[] = {"Change", "Layer", "What differs"};
        return orientation == Qt::Horizontal && role == Qt::DisplayRole ? titles[section] : QVariant();
    }

    QVariant data(const QModelIndex& index, int role) const override
    {
        const DiffEntry* entry = entryAt(index.row());
        const auto status = static_cast<std::size_t>(entry ? entry->status() : DiffEntry::Status::Changed);
        if (role == Qt::ToolTipRole)
            return plainToolTip(detailsAt(index.row()));
        if (role == Qt::ForegroundRole && index.column() == Change)
            return std::array{theme().accent, theme().error, theme().warning}[status];
        if (role != Qt::DisplayRole)
            return {};
        if (index.column() == Change)
            return qs(diffStatusNames[status]);
        return index.column() == Place ? qs(printable(entry ? placeText(entry->place()) : "the file"))
                                       : aspectsAt(index.row());
    }

private:
    const std::vector<Difference>& differencesAt(int row) const
    {
        return entryAt(row) ? entryAt(row)->differences : m_diff->ofModel;
    }

    QString aspectsAt(int row) const
    {
        QStringList words;
        for (const Difference& difference : differencesAt(row)) {
            const bool isNamed = !difference.subject.empty() && difference.aspect != Aspect::Wiring;
            words << qs(printable(isNamed ? difference.subject : aspectText(difference.aspect)));
        }
        words.removeDuplicates();
        return words.join(", ");
    }

    std::shared_ptr<const ModelDiff> m_diff;
    std::vector<const DiffEntry*> m_rows;
};

DifferencesPanel::DifferencesPanel(QWidget* parent)
    : QWidget(parent), m_table(new DifferenceTable(this)), m_hint(emptyHint({})), m_summary(wrappingLabel()),
      m_list(new QTreeView), m_details(new QPlainTextEdit)
{
    m_list->setAccessibleName("Added, removed and changed layers");
    m_list->setModel(m_table);
    m_list->setRootIsDecorated(false);
    m_list->setUniformRowHeights(true);
    m_list->setAllColumnsShowFocus(true);
    m_list->setColumnWidth(DifferenceTable::Change, 72);
    m_list->setColumnWidth(DifferenceTable::Place, 150);
    m_details->setAccessibleName("What differs");
    m_details->setReadOnly(true);
    m_details->setTabChangesFocus(true);
    m_details->setPlaceholderText("Select a row to see all that differs in it.");
    setFocusProxy(m_list);

    auto* column = new QVBoxLayout(this);
    column->setContentsMargins(10, 10, 4, 4);
    column->addWidget(m_hint);
    column->addWidget(m_summary);
    column->addWidget(m_list, 3);
    column->addWidget(m_details, 2);
    connect(m_list->selectionModel(), &QItemSelectionModel::currentRowChanged, this,
            [this](const QModelIndex& current) { showRow(current.row()); });
}

void DifferencesPanel::setDifferences(std::shared_ptr<const ModelDiff> diff, const QString& earlierName)
{
    QStringList lines;
    if (diff) {
        lines << QString("Since %1: %2.").arg(earlierName, qs(summaryText(*diff)));
        for (const std::string& note : diff->notes)
            lines << qs(printable(fmt::format("Note: {}.", note)));
    }
    m_summary->setText(lines.join('\n'));
    m_hint->setVisible(!diff);
    for (QWidget* part : std::initializer_list<QWidget*>{m_summary, m_list, m_details})
        part->setVisible(diff != nullptr);
    m_details->clear();
    m_table->setDiff(std::move(diff));
}

void DifferencesPanel::showHint(const QString& text)
{
    m_hint->setText(text);
    setDifferences(nullptr, {});
}

void DifferencesPanel::setSelectedNode(NodeId node)
{
    if (m_isFollowing)
        return;
    const QScopedValueRollback following(m_isFollowing, true);
    m_list->setCurrentIndex(m_table->index(m_table->rowOf(node), 0));
}

void DifferencesPanel::showRow(int row)
{
    m_details->setPlainText(row < 0 ? QString() : m_table->detailsAt(row));
    const DiffEntry* entry = row < 0 ? nullptr : m_table->entryAt(row);
    if (!entry || m_isFollowing)
        return;
    const QScopedValueRollback following(m_isFollowing, true);
    if (const std::optional<DiffPlace>& place = entry->after; place && place->kind == DiffPlace::Kind::Layer)
        emit placePicked({place->graph, place->index});
    else if (place)
        emit placePicked({place->graph, noIndex, place->index});
    else if (entry->neighbour.node != noIndex)
        emit placePicked({entry->neighbour.graph, entry->neighbour.node});
}

} // namespace layerscope
