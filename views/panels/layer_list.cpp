#include "views/panels/layer_list.h"

#include "model/graph/grouping/plumbing.h"
#include "model/graph/node_numbers.h"
#include "views/common/qt_text.h"
#include "views/panels/layers/layer_painter.h"
#include "views/panels/layers/layer_table.h"

#include <QContextMenuEvent>
#include <QHeaderView>
#include <QScopedValueRollback>

#include <algorithm>
#include <utility>

namespace layerscope {
namespace {

using enum LayerTable::Column;

constexpr int rowPixels = 33;
constexpr int leastNamePixels = 100;

} // namespace

LayerList::LayerList(QWidget* parent) : QTableView(parent), m_table(new LayerTable(this))
{
    setModel(m_table);
    setItemDelegate(makeLayerPainter(*m_table, this));
    setSelectionBehavior(SelectRows);
    setSelectionMode(SingleSelection);
    setShowGrid(false);
    setTabKeyNavigation(false);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    verticalHeader()->hide();
    verticalHeader()->setSectionResizeMode(QHeaderView::Fixed);
    verticalHeader()->setDefaultSectionSize(rowPixels);
    horizontalHeader()->setDefaultAlignment(Qt::AlignLeft | Qt::AlignVCenter);
    horizontalHeader()->setHighlightSections(false);
    horizontalHeader()->setMinimumSectionSize(20);
    // A click on a heading would otherwise select its column.
    disconnect(horizontalHeader(), &QHeaderView::sectionPressed, this, nullptr);
    connect(horizontalHeader(), &QHeaderView::sectionClicked, this, [this](int column) {
        if (column == Time || column == Index)
            setSortsByTime(column == Time && !m_table->sortsByTime);
    });
    connect(this, &QTableView::clicked, this, [this](const QModelIndex& index) {
        if (index.column() == Marks)
            emit breakpointToggled(m_table->nodeAt(index.row()));
    });
    // The row may be the current one already, selected on the user's behalf.
    connect(this, &QTableView::pressed, this,
            [this](const QModelIndex& index) { emit nodePicked(m_table->nodeAt(index.row())); });
}

void LayerList::fitColumns()
{
    horizontalHeader()->setSectionResizeMode(Operator, QHeaderView::Stretch);
    const NodeId last{m_table->graph, static_cast<int>(m_table->layers.indexOfNode.size())};
    setColumnWidth(Marks, 22);
    setColumnWidth(Index, fontMetrics().horizontalAdvance(QString(qs(nodeNumber(last)).size(), '0')) + 10);
    setColumnWidth(Time,
                   fontMetrics().horizontalAdvance(m_table->estimates() == nullptr ? "00.0 ms" : "≈Cycles ▾") + 10);
    // The panel has room for one figure.
    const bool showsTimes = m_table->times() != nullptr && (m_table->prefersTimes || m_table->ownErrors.empty());
    setColumnHidden(Time, !showsTimes && m_table->estimates() == nullptr);
    setColumnHidden(RunsOn, m_table->placement() == nullptr);
    setColumnHidden(OwnError, m_table->ownErrors.empty() || showsTimes);
    for (const bool isNarrow : {false, true}) {
        m_table->isNarrow = isNarrow;
        setColumnWidth(RunsOn, fontMetrics().horizontalAdvance(isNarrow ? "CPU" : "Runs on") + (isNarrow ? 16 : 12));
        setColumnWidth(OwnError,
                       fontMetrics().horizontalAdvance(isNarrow ? "SQNR" : "Own SQNR") + (isNarrow ? 22 : 14));
        int left = viewport()->width();
        for (const int column : {Marks, Index, RunsOn, OwnError, Time})
            left -= columnWidth(column);
        if (left >= leastNamePixels)
            break;
    }
    horizontalHeader()->viewport()->update();
    viewport()->update();
}

void LayerList::resizeEvent(QResizeEvent* event)
{
    QTableView::resizeEvent(event);
    fitColumns();
}

void LayerList::fitRows()
{
    verticalHeader()->setDefaultSectionSize(rowPixels + (m_table->showsPartners() ? layerNamePixels : 0));
    for (const int row : m_plumbing)
        setRowHidden(row, m_hidesPlumbing && row != currentIndex().row() &&
                              !m_table->breakpoints.contains(m_table->nodeAt(row)));
}

/// Only the places in which the rows are shown change.
void LayerList::orderRows()
{
    std::vector<std::pair<double, int>> order;
    for (int row = 0; row < std::ssize(m_table->layers.all); ++row)
        order.emplace_back(m_table->sortsByTime ? -m_table->costAt(row) : 0, row);
    std::ranges::sort(order);
    for (int place = 0; place < std::ssize(order); ++place)
        verticalHeader()->swapSections(place, verticalHeader()->visualIndex(order[place].second));
}

void LayerList::setSortsByTime(bool sorts)
{
    if (std::exchange(m_table->sortsByTime, sorts) == sorts)
        return;
    orderRows();
    horizontalHeader()->viewport()->update();
    if (!isColumnHidden(Time))
        scrollTo(sorts ? m_table->index(verticalHeader()->logicalIndex(0), Operator) : currentIndex());
}

void LayerList::setPrefersTimes(bool prefers)
{
    m_table->prefersTimes = prefers;
    fitColumns();
    setSortsByTime(prefers);
}

void LayerList::setHidesPlumbing(bool hides)
{
    m_hidesPlumbing = hides;
    fitRows();
}

void LayerList::setShowsPartners(bool shows)
{
    m_table->wantsPartners = shows;
    fitRows();
}

void LayerList::setGraph(ModelPtr model, int graph, Layers layers)
{
    // The same file, read again, stays where it was.
    const bool isSameGraph = model && m_table->model && model->path == m_table->model->path && graph == m_table->graph;
    m_table->reset([&] {
        if (model != m_table->model) {
            m_table->delegation.reset();
            m_table->ownErrors.clear();
            m_table->partners.clear();
            m_table->run = {};
        }
        m_table->model = std::move(model);
        m_table->graph = graph;
        m_table->layers = std::move(layers);
    });
    // The header keeps its hidden rows through a reset.
    for (const int row : std::exchange(m_plumbing, {}))
        showRow(row);
    const std::vector<bool> isPlumbing =
        m_table->model ? findShapePlumbing(m_table->model->graphs[graph]) : std::vector<bool>();
    for (int row = 0; row < std::ssize(m_table->layers.all) && m_table->model; ++row) {
        if (isPlumbing[m_table->layers.all[row].node])
            m_plumbing.push_back(row);
    }
    fitRows();
    fitColumns();
    orderRows();
    if (!isSameGraph)
        scrollToTop();
}

int LayerList::graph() const
{
    return m_table->graph;
}

void LayerList::setDelegation(std::shared_ptr<const Delegation> delegation)
{
    m_table->delegation = std::move(delegation);
    fitColumns();
    orderRows();
}

void LayerList::setComparison(const Comparison* comparison)
{
    m_table->takeFigures(comparison);
    fitRows();
    fitColumns();
}

void LayerList::setOverSram(NodeId node)
{
    m_table->overSram = node;
    viewport()->update();
}

void LayerList::setRunState(RunState state)
{
    m_table->run = std::move(state);
    viewport()->update();
}

void LayerList::setBreakpoints(std::set<NodeId> nodes)
{
    m_table->breakpoints = std::move(nodes);
    fitRows();
    viewport()->update();
}

void LayerList::setSelectedNode(int node)
{
    const QScopedValueRollback following(m_isFollowing, true);
    const bool exists = node >= 0 && node < std::ssize(m_table->layers.indexOfNode);
    const QModelIndex index = exists ? m_table->index(m_table->layers.indexOfNode[node], Operator) : QModelIndex();
    if (exists)
        showRow(index.row());
    const QRect cell = visualRect(index);
    const bool isInView = cell.top() >= 0 && cell.bottom() < viewport()->height();
    // A row that is current already was picked here, and must not jump away from the pointer.
    if (exists && !isInView && index.row() != currentIndex().row())
        scrollTo(index, PositionAtCenter);
    setCurrentIndex(index);
    fitRows();
}

void LayerList::currentChanged(const QModelIndex& current, const QModelIndex& previous)
{
    QTableView::currentChanged(current, previous);
    if (current.isValid() && !m_isFollowing && current.row() != previous.row())
        emit nodePicked(m_table->nodeAt(current.row()));
}

void LayerList::contextMenuEvent(QContextMenuEvent* event)
{
    const QModelIndex index = event->reason() == QContextMenuEvent::Mouse ? indexAt(event->pos()) : currentIndex();
    if (index.isValid())
        emit menuRequested(m_table->nodeAt(index.row()), event->globalPos());
}

} // namespace layerscope
