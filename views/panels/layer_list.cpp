#include "views/panels/layer_list.h"

#include "engine/compare/comparison.h"
#include "engine/delegation/delegation.h"
#include "engine/delegation/estimates/compiler_estimates.h"
#include "engine/delegation/node_times.h"
#include "engine/tensors/error_sums.h"
#include "model/base/text.h"
#include "model/graph/grouping/plumbing.h"
#include "model/graph/layer_names.h"
#include "model/graph/node_numbers.h"
#include "views/common/keyboard.h"
#include "views/common/qt_text.h"
#include "views/common/theme.h"

#include <QContextMenuEvent>
#include <QHeaderView>
#include <QPainter>
#include <QScopedValueRollback>
#include <QStyledItemDelegate>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

namespace layerscope {
namespace {

enum Column : std::uint8_t { Marks, Index, Operator, RunsOn, OwnError, Time, ColumnCount };

constexpr int rowPixels = 33;
constexpr int namePixels = 14;
/// The bar grows as the SQNR falls from here to 0.
constexpr double cleanDb = 60;

struct OwnFigure {
    double sqnrDb = 0;
    /// Of the most important finding about the layer.
    std::optional<Severity> blamed;
    std::string findingTitle;
};

/// Without the unit, and with a decimal only where it matters.
QString briefDecibels(double sqnrDb)
{
    if (!std::isfinite(sqnrDb))
        return sqnrDb > 0 ? "exact" : qs(fmt::format("{}", sqnrDb));
    return QString::number(sqnrDb, 'f', std::abs(sqnrDb) < 10 ? 1 : 0);
}

/// "7.9 dB", and on a second line what is held against the layer.
std::string figureAndBlame(const OwnFigure& figure)
{
    const std::string text = decibelText(figure.sqnrDb);
    return figure.blamed ? fmt::format("{}\n{}: {}", text, nameOf(*figure.blamed), figure.findingTitle) : text;
}

/// Drops whole words first: "DEPTHWISE" reads better than "DEPTHWISE_CO…".
QString shortened(QString text, const QFontMetrics& metrics, int width)
{
    // One word that is left must be long enough to tell the operator by.
    constexpr qsizetype shortestName = 6;
    while (metrics.horizontalAdvance(text) > width && text.lastIndexOf('_') >= shortestName)
        text.truncate(text.lastIndexOf('_'));
    return metrics.elidedText(text, Qt::ElideRight, width);
}

} // namespace

class LayerTable : public QAbstractTableModel {
public:
    using QAbstractTableModel::QAbstractTableModel;

    ModelPtr model;
    int graph = 0;
    Layers layers;
    std::shared_ptr<const Delegation> delegation;
    std::map<NodeId, OwnFigure> ownErrors;
    /// Empty for a layer that could have one, but has none.
    std::map<NodeId, std::string> partners;
    bool wantsPartners = false;
    bool prefersTimes = false;
    bool sortsByTime = false;
    RunState run;
    std::set<NodeId> breakpoints;

    void reset(const std::function<void()>& change)
    {
        beginResetModel();
        change();
        endResetModel();
    }

    NodeId nodeAt(int row) const { return {graph, layers.all[row].node}; }

    const GraphDelegation* placement() const
    {
        return delegation && graph < std::ssize(delegation->graphs) ? &delegation->graphs[graph] : nullptr;
    }

    /// Null unless there are some for layers. They take the place of the times, which only repeat them.
    const CompilerEstimates* estimates() const
    {
        const CompilerEstimates* given = delegation ? delegation->estimates.get() : nullptr;
        return given != nullptr && !given->layers.empty() ? given : nullptr;
    }

    std::optional<LayerEstimate> estimateAt(int row) const
    {
        LayerEstimate sum;
        for (const int node : layers.all[row].nodes) {
            if (estimates() != nullptr && estimates()->layers.contains({graph, node}))
                sum.add(estimates()->layers.at({graph, node}));
        }
        return sum.cycles > 0 ? std::optional(sum) : std::nullopt;
    }

    /// What the list is sorted by; negative for a row without a figure.
    double costAt(int row) const
    {
        return estimateAt(row) ? estimateAt(row)->cycles : millisecondsAt(row).value_or(-1);
    }

    const NodeTimes* times() const
    {
        return delegation && delegation->times && !delegation->times->milliseconds.empty() ? delegation->times.get()
                                                                                           : nullptr;
    }

    /// Of all the layer's nodes.
    std::optional<double> millisecondsAt(int row) const
    {
        std::optional<double> sum;
        for (const int node : layers.all[row].nodes) {
            if (times() != nullptr && times()->milliseconds.contains({graph, node}))
                sum = sum.value_or(0) + times()->milliseconds.at({graph, node});
        }
        return sum;
    }

    const OwnFigure* ownErrorAt(int row) const
    {
        const auto found = ownErrors.find(nodeAt(row));
        return found == ownErrors.end() ? nullptr : &found->second;
    }

    bool showsPartners() const { return wantsPartners && !partners.empty(); }

    std::string partnerText(NodeId id, std::string_view before) const
    {
        const auto found = partners.find(id);
        if (found == partners.end())
            return {};
        return found->second.empty() ? "no partner" : std::string(before) + printable(found->second);
    }

    int rowCount(const QModelIndex& parent) const override
    {
        return parent.isValid() ? 0 : static_cast<int>(layers.all.size());
    }
    int columnCount(const QModelIndex& parent) const override { return parent.isValid() ? 0 : ColumnCount; }

    QVariant headerData(int section, Qt::Orientation orientation, int role) const override
    {
        static constexpr std::array titles{"", "#", "Layer", "Runs on", "Own SQNR"};
        static constexpr std::array tips{
            "Click here in a row to set a breakpoint",
            "The node's index in the file, after its subgraph's if it is in one", "",
            "The accelerator's partition, or the CPU",
            "The error that this layer alone adds, in dB. Lower is worse, and has a longer bar."};
        if (orientation == Qt::Vertical || (role != Qt::DisplayRole && role != Qt::ToolTipRole))
            return {};
        if (section == Time && estimates() != nullptr) {
            return role == Qt::DisplayRole
                       ? QString(sortsByTime ? "≈Cycles ▾" : "≈Cycles")
                       : qs(estimates()->compiler) + "'s estimates: cycles, and below them the SRAM in use and the "
                                                     "utilization. Click to sort by the cycles, or to stop.";
        }
        if (section == Time && role == Qt::DisplayRole)
            return sortsByTime ? "Time ▾" : "Time";
        if (section == Time)
            return times() == nullptr ? QString()
                                      : plainToolTip(qs(times()->label() + ". Click to sort by it, or to stop."));
        return role == Qt::DisplayRole ? titles.at(section) : tips.at(section);
    }

    QVariant data(const QModelIndex& index, int role) const override
    {
        if (role == Qt::ToolTipRole)
            return plainToolTip(toolTipAt(index));
        if (role == Qt::AccessibleTextRole && index.column() == OwnError && ownErrorAt(index.row()) != nullptr)
            return qs(figureAndBlame(*ownErrorAt(index.row())));
        if (role == Qt::AccessibleDescriptionRole && index.column() == Operator)
            return qs(layerName(*model, nodeAt(index.row())));
        if (role == Qt::AccessibleDescriptionRole && index.column() == Time && estimateAt(index.row())) {
            const LayerEstimate estimate = *estimateAt(index.row());
            return qs(
                fmt::format("{:.0f}K · {:.0f}%", std::ceil(estimate.sramBytes / 1024), 100 * estimate.utilization()));
        }
        return role == Qt::DisplayRole || role == Qt::AccessibleTextRole ? textAt(index) : QVariant();
    }

private:
    QString marksOf(NodeId id) const
    {
        QStringList marks;
        if (breakpoints.contains(id))
            marks << "breakpoint";
        if (run.isUnderWay() && run.current() == id)
            marks << "current step";
        if (run.isUnderWay() && !run.recordOf(id).hasRun)
            marks << "not run";
        if (run.recordOf(id).isStale)
            marks << "stale";
        return marks.join(", ");
    }

    QString textAt(const QModelIndex& index) const
    {
        const NodeId id = nodeAt(index.row());
        switch (index.column()) {
        case Marks: return marksOf(id);
        case Index: return qs(nodeNumber(id));
        case Operator: return qs(model->graphs[graph].nodes[id.node].op);
        case Time:
            if (const std::optional<LayerEstimate> estimate = estimateAt(index.row()))
                return QString::number(estimate->cycles, 'f', 0);
            return millisecondsAt(index.row()) ? qs(millisecondsText(*millisecondsAt(index.row()))) : QString();
        case RunsOn:
            if (placement() == nullptr)
                return {};
            if (placement()->causes[id.node] == Cause::Unknown)
                return "?";
            return placement()->partitionOfNode[id.node] < 0
                       ? "CPU"
                       : QString("P%1").arg(placement()->partitionOfNode[id.node] + 1);
        default: return ownErrorAt(index.row()) == nullptr ? QString() : briefDecibels(ownErrorAt(index.row())->sqnrDb);
        }
    }

    QString toolTipAt(const QModelIndex& index) const
    {
        const Layer& layer = layers.all[index.row()];
        if (const std::optional<LayerEstimate> estimate = estimateAt(index.row()); estimate && index.column() == Time) {
            return qs(fmt::format("{}'s estimate: {:.0f} cycles, {} of SRAM in use, {} utilization",
                                  estimates()->compiler, estimate->cycles,
                                  bytesText(static_cast<std::int64_t>(estimate->sramBytes)),
                                  percentText(estimate->utilization())));
        }
        if (index.column() == Time && millisecondsAt(index.row()))
            return textAt(index) + ", " + qs(times()->label());
        if (index.column() == RunsOn && placement() != nullptr) {
            const int partition = placement()->partitionOfNode[layer.node];
            return partition < 0 ? qs(placement()->reasons[layer.node])
                                 : QString("In the accelerator's partition %1").arg(partition + 1);
        }
        if (index.column() == OwnError && ownErrorAt(index.row()) != nullptr)
            return qs("SQNR of the error that this layer alone adds: " + figureAndBlame(*ownErrorAt(index.row())));
        const Graph& shown = model->graphs[graph];
        std::string text = layerLabel(*model, {graph, layer.node});
        for (const LayerOutput& output : layer.outputs)
            text += '\n' + tensorLabel(shown, output.tensor);
        if (const std::string partner = partnerText({graph, layer.node}, "Partner: "); !partner.empty())
            text.append("\n").append(partner);
        if (run.recordOf({graph, layer.node}).isStale)
            text += "\nStale: it ran before a tensor that it depends on was changed";
        return qs(text);
    }
};

namespace {

class LayerPainter : public QStyledItemDelegate {
public:
    LayerPainter(const LayerTable& table, QObject* parent) : QStyledItemDelegate(parent), m_table(table) {}

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override
    {
        painter->save();
        if (option.state.testFlag(QStyle::State_Selected))
            painter->fillRect(option.rect, theme().selectedRow);
        paintRowFocus(*painter, option, index);
        painter->setRenderHint(QPainter::Antialiasing);
        const NodeId id = m_table.nodeAt(index.row());
        const NodeRecord record = m_table.run.recordOf(id);
        const bool isWaiting = m_table.run.isUnderWay() && !record.hasRun;
        const QRect cell = option.rect.adjusted(4, 0, -2, 0);
        const QString text = index.data().toString();

        if (index.column() == Marks) {
            paintMarks(*painter, option.rect, id);
        } else if (index.column() == RunsOn && !text.isEmpty()) {
            paintPartition(*painter, cell, text, m_table.placement()->partitionOfNode[id.node]);
        } else if (index.column() == OwnError && !text.isEmpty()) {
            paintError(*painter, cell, text, *m_table.ownErrorAt(index.row()));
        } else {
            QFont font = option.font;
            font.setItalic(record.isStale);
            painter->setFont(font);
            painter->setPen(index.column() == Index || isWaiting || record.isStale ? theme().mutedText : theme().text);
            paintWithName(*painter, cell.adjusted(0, 0, 0, m_table.showsPartners() ? -namePixels : 0), text,
                          index.data(Qt::AccessibleDescriptionRole).toString());
            if (index.column() == Operator && m_table.showsPartners())
                paintPartner(*painter, cell, qs(m_table.partnerText(id, "")));
        }
        painter->restore();
    }

private:
    static void paintWithName(QPainter& painter, const QRect& cell, const QString& text, const QString& name)
    {
        painter.drawText(cell.adjusted(0, 0, 0, name.isEmpty() ? 0 : 1 - namePixels), Qt::AlignVCenter,
                         shortened(text, painter.fontMetrics(), cell.width()));
        painter.setFont(interfaceFont(11));
        painter.setPen(theme().mutedText);
        painter.drawText(cell.adjusted(0, 0, 0, -2), Qt::AlignBottom,
                         painter.fontMetrics().elidedText(name, Qt::ElideMiddle, cell.width()));
    }

    static void paintPartner(QPainter& painter, const QRect& cell, const QString& partner)
    {
        painter.setPen(theme().accent);
        painter.drawText(cell.adjusted(0, 0, 0, -2), Qt::AlignBottom,
                         painter.fontMetrics().elidedText(partner, Qt::ElideLeft, cell.width()));
    }

    void paintMarks(QPainter& painter, const QRectF& cell, NodeId id) const
    {
        const QPointF centre = cell.center() + QPointF(2, 0);
        painter.setPen(Qt::NoPen);
        if (m_table.breakpoints.contains(id)) {
            painter.setBrush(theme().error);
            painter.drawEllipse(centre, 5, 5);
        }
        if (m_table.run.isUnderWay() && m_table.run.current() == id) {
            painter.setPen(QPen(theme().panel, 1));
            painter.setBrush(theme().highlight);
            painter.drawPolygon(
                QPolygonF({centre + QPointF(-3, -5.5), centre + QPointF(7, 0), centre + QPointF(-3, 5.5)}));
        }
    }

    static void paintPartition(QPainter& painter, const QRectF& cell, const QString& text, int partition)
    {
        const QColor colour = partition < 0 ? theme().mutedText : theme().partition(partition);
        painter.setFont(interfaceFont(11, QFont::Medium));
        const QRectF pill(cell.left(), cell.center().y() - 9, painter.fontMetrics().horizontalAdvance(text) + 14, 18);
        painter.setPen(Qt::NoPen);
        painter.setBrush(blend(theme().panel, colour, 0.18));
        painter.drawRoundedRect(pill, 9, 9);
        painter.setPen(colour);
        painter.drawText(pill, Qt::AlignCenter, text);
    }

    static void paintError(QPainter& painter, const QRectF& cell, const QString& text, const OwnFigure& figure)
    {
        const double badness = std::isnan(figure.sqnrDb) ? 1 : std::clamp(1 - figure.sqnrDb / cleanDb, 0.0, 1.0);
        const double length = std::isinf(figure.sqnrDb) && figure.sqnrDb > 0
                                  ? 0
                                  : 2 + badness * (cell.width() - (figure.blamed == Severity::Warning ? 46 : 36));
        const bool isError = figure.blamed == Severity::Error;
        const bool isWarning = figure.blamed == Severity::Warning;
        painter.setPen(Qt::NoPen);
        painter.setBrush(isError ? theme().error : (isWarning ? theme().warning : theme().neutral));
        painter.drawRoundedRect(QRectF(cell.left(), cell.center().y() - 3.5, length, 7), 2, 2);
        painter.setFont(interfaceFont(13, isError ? QFont::DemiBold : QFont::Normal));
        painter.setPen(isError ? theme().error : (length == 0 ? theme().mutedText : theme().text));
        QRectF written;
        painter.drawText(cell.adjusted(length == 0 ? 0 : length + 5, 0, 0, 0), Qt::AlignVCenter, text, &written);
        if (isWarning) {
            const QPointF tip(std::min(written.right() + 7, cell.right() - 3), cell.center().y() - 4);
            painter.setPen(Qt::NoPen);
            painter.drawPolygon(QPolygonF({tip, tip + QPointF(4, 7.5), tip + QPointF(-4, 7.5)}));
        }
    }

    const LayerTable& m_table;
};

} // namespace

LayerList::LayerList(QWidget* parent) : QTableView(parent), m_table(new LayerTable(this))
{
    setModel(m_table);
    setItemDelegate(new LayerPainter(*m_table, this));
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
}

void LayerList::fitColumns()
{
    horizontalHeader()->setSectionResizeMode(Operator, QHeaderView::Stretch);
    const NodeId last{m_table->graph, static_cast<int>(m_table->layers.indexOfNode.size())};
    setColumnWidth(Marks, 22);
    setColumnWidth(Index, fontMetrics().horizontalAdvance(QString(qs(nodeNumber(last)).size(), '0')) + 10);
    setColumnWidth(RunsOn, fontMetrics().horizontalAdvance("Runs on") + 18);
    setColumnWidth(OwnError, fontMetrics().horizontalAdvance("Own SQNR") + 14);
    setColumnWidth(Time,
                   fontMetrics().horizontalAdvance(m_table->estimates() == nullptr ? "00.0 ms" : "≈Cycles ▾") + 10);
    // The panel has room for one figure.
    const bool showsTimes = m_table->times() != nullptr && (m_table->prefersTimes || m_table->ownErrors.empty());
    setColumnHidden(Time, !showsTimes && m_table->estimates() == nullptr);
    setColumnHidden(RunsOn, m_table->placement() == nullptr);
    setColumnHidden(OwnError, m_table->ownErrors.empty() || showsTimes);
    viewport()->update();
}

void LayerList::fitRows()
{
    verticalHeader()->setDefaultSectionSize(rowPixels + (m_table->showsPartners() ? namePixels : 0));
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
    m_plumbing.clear();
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
    std::map<NodeId, OwnFigure>& figures = m_table->ownErrors;
    figures.clear();
    m_table->partners.clear();
    for (const LayerError& layer : comparison == nullptr ? std::span<const LayerError>() : comparison->layers) {
        if (!layer.partner.empty() || layer.isUnpaired)
            m_table->partners.try_emplace(layer.nodeId(), layer.partner);
        if (!layer.own)
            continue;
        OwnFigure& worst = figures.try_emplace(layer.nodeId(), OwnFigure{layer.own->sqnrDb}).first->second;
        worst.sqnrDb = std::min(worst.sqnrDb, layer.own->sqnrDb);
    }
    for (const Finding& finding : comparison == nullptr ? std::span<const Finding>() : comparison->findings) {
        for (const NodeId layer : finding.layers()) {
            if (const auto figure = figures.find(layer); figure != figures.end() && !figure->second.blamed) {
                figure->second.blamed = finding.severity;
                figure->second.findingTitle = finding.title;
            }
        }
    }
    fitRows();
    fitColumns();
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
