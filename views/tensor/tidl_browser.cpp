#include "views/tensor/tidl_browser.h"

#include "model/base/text.h"
#include "views/common/qt_text.h"
#include "views/common/theme.h"
#include "views/tensor/inspector_panel.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QLabel>
#include <QLineEdit>
#include <QSortFilterProxyModel>
#include <QStandardItemModel>
#include <QTableView>
#include <fmt/format.h>

#include <utility>

namespace layerscope {
namespace {

constexpr std::size_t notesShown = 3;

constexpr std::pair<const char*, const char*> headings[] = {
    {"Layer", "The layer's index in TIDL's net"},
    {"Kind", "TIDL's type of layer"},
    {"Tensor", "The name of the layer's output"},
    {"Type", "The type of its elements"},
    {"Shape", "Without padding"},
    {"Pad W×H", "The columns to the left of each plane, and the rows above it"},
    {"Line pitch", "The elements from one row to the next"},
    {"Ch. pitch", "The elements from one channel to the next"},
    {"% not data", "The share of the buffer that is padding or slack"},
};

QString shortKind(const TidlBuffer& buffer)
{
    return qs(buffer.kind).remove("TIDL_").remove("Layer");
}

QList<QStandardItem*> rowFor(const TidlBuffer& buffer)
{
    QVariantList cells{buffer.layer ? QVariant(static_cast<qlonglong>(*buffer.layer)) : QVariant(), shortKind(buffer),
                       qs(buffer.name)};
    if (buffer.layout) {
        const BufferMap map(*buffer.layout);
        const Border& border = buffer.layout->border;
        cells << qs(nameOf(buffer.layout->type)) << qs(shapeText(buffer.layout->shape))
              << qs(fmt::format("{}×{}", border.left, border.top)) << static_cast<qlonglong>(map.linePitch())
              << static_cast<qlonglong>(map.channelPitch()) << std::round(1000 * map.overhead()) / 10;
    }
    QList<QStandardItem*> row;
    for (const QVariant& cell : cells) {
        row << new QStandardItem;
        row.back()->setData(cell, Qt::DisplayRole);
    }
    return row;
}

TensorSubjectPtr subjectFor(const TidlBuffer& buffer)
{
    const std::string owner = buffer.layer          ? fmt::format("layer {} {}", *buffer.layer, buffer.kind)
                              : buffer.kind.empty() ? "a layer"
                                                    : buffer.kind;
    TensorSubject subject{
        .name = buffer.name,
        .role = fmt::format("{} of {}{}", owner, buffer.subgraph, buffer.space.empty() ? "" : ", in " + buffer.space),
        .knowsShape = buffer.layout.has_value(),
        .absence = "The artifacts give only this tensor's name and dataId. The net's .svg has the rest."};
    if (buffer.layout) {
        subject.spec = {buffer.layout->type, buffer.layout->shape, buffer.params.quantization()};
        subject.buffers = {{LayoutKind::Recorded, *buffer.layout, subject.spec.quantization, buffer.params}};
        subject.absence = "Artifacts hold no values. To see them, open the model and give it this folder.";
    }
    return std::make_shared<const TensorSubject>(std::move(subject));
}

QTableView* tableOf(const TidlArtifacts& artifacts, QLineEdit* filter)
{
    auto* table = new QTableView;
    auto* rows = new QStandardItemModel(table);
    for (const auto& [title, meaning] : headings) {
        auto* heading = new QStandardItem(title);
        heading->setToolTip(meaning);
        rows->setHorizontalHeaderItem(rows->columnCount(), heading);
    }
    for (const TidlBuffer& buffer : artifacts.buffers)
        rows->appendRow(rowFor(buffer));
    auto* shown = new QSortFilterProxyModel(table);
    shown->setSourceModel(rows);
    shown->setFilterKeyColumn(-1);
    shown->setFilterCaseSensitivity(Qt::CaseInsensitive);
    QObject::connect(filter, &QLineEdit::textChanged, shown, &QSortFilterProxyModel::setFilterFixedString);
    table->setAccessibleName("Buffers");
    table->setModel(shown);
    table->setFont(interfaceFont(12));
    table->setEditTriggers(QAbstractItemView::NoEditTriggers);
    table->setSelectionBehavior(QAbstractItemView::SelectRows);
    table->setSelectionMode(QAbstractItemView::SingleSelection);
    table->setShowGrid(false);
    table->setWordWrap(false);
    table->setTabKeyNavigation(false);
    table->verticalHeader()->hide();
    table->verticalHeader()->setDefaultSectionSize(22);
    table->horizontalHeader()->setDefaultAlignment(Qt::AlignLeft);
    table->horizontalHeader()->setHighlightSections(false);
    table->horizontalHeader()->setSortIndicator(-1, Qt::AscendingOrder);
    table->setSortingEnabled(true);
    table->resizeColumnsToContents();
    table->horizontalHeader()->setSectionResizeMode(2, QHeaderView::Stretch);
    return table;
}

} // namespace

TidlBrowser::TidlBrowser(const Path& path, TidlArtifacts artifacts, QWidget* parent)
    : QDialog(parent), m_artifacts(std::move(artifacts))
{
    setWindowTitle(qs(pathText(path)) + " – TIDL artifacts");
    QLabel* summary = captionLabel("");
    summary->setObjectName("Summary");
    summary->setText(qs(m_artifacts.summary()));
    QLabel* notes = captionLabel("warning");
    const std::vector<std::string>& all = m_artifacts.notes;
    notes->setText(
        qs(fmt::format("{}{}", fmt::join(all.begin(), all.begin() + std::min(all.size(), notesShown), "\n"),
                       all.size() > notesShown ? fmt::format("\nand {} more", all.size() - notesShown) : "")));
    notes->setHidden(all.empty());
    auto* filter = new QLineEdit;
    filter->setPlaceholderText("Filter by name, kind or type");
    filter->setAccessibleName("Filter");
    QTableView* table = tableOf(m_artifacts, filter);
    auto* panel = new InspectorPanel;
    panel->setFixedWidth(440);
    panel->showPage(InspectorPage::Memory);

    auto* list = new QVBoxLayout;
    list->setContentsMargins(tabMargins);
    for (QWidget* widget : std::initializer_list<QWidget*>{summary, notes, filter, table})
        list->addWidget(widget);
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins({});
    row->addLayout(list, 1);
    row->addWidget(panel);
    resize(1280, 700);

    connect(table->selectionModel(), &QItemSelectionModel::currentRowChanged, this,
            [this, table, panel](const QModelIndex& index) {
                const int buffer = static_cast<QSortFilterProxyModel*>(table->model())->mapToSource(index).row();
                panel->setSubject(buffer < 0 ? nullptr : subjectFor(m_artifacts.buffers[buffer]), "Pick a buffer.");
            });
    table->selectRow(0);
}

} // namespace layerscope
