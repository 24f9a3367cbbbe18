#include "views/tensor/raw_dump_dialog.h"

#include "model/base/text.h"
#include "model/files/layout_guess.h"
#include "views/common/job.h"
#include "views/common/qt_text.h"
#include "views/tensor/inspector_panel.h"
#include "views/tensor/layout_editor.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QFormLayout>
#include <QLabel>
#include <QLineEdit>
#include <QListWidget>
#include <QPushButton>
#include <fmt/format.h>

namespace layerscope {

RawDumpDialog::RawDumpDialog(const Path& path, const std::optional<Expected>& expected, QWidget* parent)
    : QDialog(parent), m_path(path), m_job(new Job(this)), m_type(new QComboBox), m_shape(new QLineEdit),
      m_shapeOrder(new QComboBox), m_editor(new LayoutEditor), m_origin(captionLabel("")), m_status(captionLabel()),
      m_offersTitle(captionLabel("")), m_offers(new QListWidget), m_panel(new InspectorPanel)
{
    setWindowTitle(qs(pathText(path.filename())) + " – raw dump");
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins({});
    row->addWidget(buildForm());
    row->addWidget(m_panel, 1);
    resize(1000, 680);

    m_panel->showPage(InspectorPage::Values);

    connect(m_type, &QComboBox::currentIndexChanged, this, &RawDumpDialog::previewOtherTensor);
    connect(m_shape, &QLineEdit::textChanged, this, &RawDumpDialog::previewOtherTensor);
    connect(m_shapeOrder, &QComboBox::currentIndexChanged, this, &RawDumpDialog::previewOtherTensor);
    connect(m_editor, &LayoutEditor::edited, this, &RawDumpDialog::previewEdit);
    const auto takeOffer = [this](const QListWidgetItem* item) {
        m_editor->setBufferLayout(m_preview.offers[m_offers->row(item)]);
        previewEdit();
    };
    connect(m_offers, &QListWidget::itemClicked, this, takeOffer);
    connect(m_offers, &QListWidget::itemActivated, this, takeOffer);
    startGuess(expected);
}

RawDumpDialog::Guess RawDumpDialog::guessFor(std::string_view bytes, const std::optional<Expected>& expected)
{
    if (expected) {
        if (const std::vector<BufferLayout> fitting = layoutsThatFit(bytes, expected->layout); !fitting.empty())
            return {fitting.front(), expected->origin};
    }
    if (const std::optional<BufferLayout> guessed = guessLayout(bytes))
        return {*guessed,
                "The type, shape and layout were guessed from the values. If the picture is wrong, type the shape."};
    return {BufferLayout::dense({ElementType::UInt8, {std::ssize(bytes)}}, AxisOrder::Nchw),
            "The values show no rows. Give the type and the shape, and layouts that fit will be offered."};
}

void RawDumpDialog::startGuess(const std::optional<Expected>& expected)
{
    m_origin->setText("Looking at the values…");
    m_job->start([path = m_path, expected](const Progress&) { return guessFor(readFile(path), expected); },
                 [this](const Result<Guess>& guess) {
                     m_origin->setText(qs(guess ? guess->origin : ""));
                     if (!guess) {
                         showPreview({.problem = guess.error().message()});
                         return;
                     }
                     fillForm(guess->layout);
                     startPreview();
                 });
}

void RawDumpDialog::fillForm(const BufferLayout& layout)
{
    const QSignalBlocker quiet[] = {QSignalBlocker(m_type), QSignalBlocker(m_shape), QSignalBlocker(m_shapeOrder)};
    m_type->setCurrentText(qs(nameOf(layout.type)));
    m_shape->setText(qs(fmt::format("{}", fmt::join(layout.shape, ", "))));
    m_shapeOrder->setCurrentIndex(static_cast<int>(layout.shapeOrder));
    m_editor->setBufferLayout(layout);
    m_isGuessed = true;
}

void RawDumpDialog::previewOtherTensor()
{
    // Padding that was guessed for one shape says nothing about another.
    if (m_isGuessed)
        m_editor->setBufferLayout({.order = static_cast<AxisOrder>(m_shapeOrder->currentIndex())});
    m_origin->clear();
    startPreview();
}

void RawDumpDialog::previewEdit()
{
    m_isGuessed = false;
    m_origin->clear();
    startPreview();
}

QWidget* RawDumpDialog::buildForm()
{
    for (auto type = ElementType::Float32; type <= ElementType::Bool;
         type = static_cast<ElementType>(static_cast<int>(type) + 1))
        m_type->addItem(qs(nameOf(type)));
    m_shapeOrder->addItems({"N, C, H, W", "N, H, W, C"});
    m_type->setAccessibleName("Type");
    m_shape->setAccessibleName("Shape");
    m_shape->setToolTip("Of the tensor itself: without padding, and unstitched");
    m_shapeOrder->setAccessibleName("Order of the shape");
    m_status->setObjectName("Status");
    m_offers->setAccessibleName("Layouts that fit");
    m_offers->setWordWrap(true);
    m_offers->setSpacing(2);
    m_offers->setCursor(Qt::PointingHandCursor);
    m_offers->setStyleSheet("QListWidget::item { border: 1px solid palette(link); border-radius: 6px; padding: 4px; }");
    m_offersTitle->setText("These layouts fill the file exactly, the likeliest first. Click one to use it:");

    auto* guess = new QPushButton("&Guess from the values");
    guess->setAutoDefault(false);
    connect(guess, &QPushButton::clicked, this, [this] {
        const Result<BufferLayout> typed = attempt([this] { return chosenLayout(); });
        const bool keepsShape = typed && m_shape->isModified();
        startGuess(keepsShape
                       ? std::optional(Expected{"The padding was guessed for the shape that you gave.",
                                                BufferLayout::dense({typed->type, typed->shape}, typed->shapeOrder)})
                       : std::nullopt);
    });
    auto* origin = new QHBoxLayout;
    origin->addWidget(m_origin, 1);
    origin->addWidget(guess, 0, Qt::AlignTop);

    auto* fields = new QFormLayout;
    fields->addRow("&Type", m_type);
    fields->addRow("&Shape", m_shape);
    fields->addRow("Shape &order", m_shapeOrder);
    auto* form = new QWidget;
    form->setFixedWidth(430);
    auto* column = new QVBoxLayout(form);
    column->addLayout(fields);
    column->addSpacing(8);
    column->addWidget(m_editor);
    column->addSpacing(8);
    column->addLayout(origin);
    column->addWidget(m_status);
    column->addWidget(m_offersTitle);
    column->addWidget(m_offers, 1);
    column->addStretch();
    return form;
}

BufferLayout RawDumpDialog::chosenLayout() const
{
    BufferLayout layout = m_editor->bufferLayout();
    layout.type = *elementTypeNamed(m_type->currentText().toStdString());
    layout.shape = parseIntegers(m_shape->text().toStdString());
    layout.shapeOrder = static_cast<AxisOrder>(m_shapeOrder->currentIndex());
    return layout;
}

RawDumpDialog::Preview RawDumpDialog::decode(Preview preview, const Path& path, const BufferLayout& layout,
                                             const std::stop_token& stop)
{
    if (!preview.bytes)
        preview.bytes = std::make_shared<const std::string>(readFile(path));
    const Result<void> decoded = attempt([&] {
        if (BufferMap(layout).byteSize() != std::ssize(*preview.bytes))
            preview.offers = layoutsThatFit(*preview.bytes, layout);
        RawDump dump = decodeRawDump(*preview.bytes, {.layout = layout, .readsLongerFiles = true});
        preview.notes = std::move(dump.notes);
        preview.subject = std::make_shared<const TensorSubject>(TensorSubject{
            .name = pathText(path.filename()),
            .role = "raw dump",
            .spec = dump.tensor.spec(),
            .buffers = {{LayoutKind::Custom, dump.layout}},
            .summary = std::make_shared<const TensorSummary>(summarizeTensor(dump.tensor, {}, layout.shapeOrder, stop)),
            .ownLabel = "The dump"});
    });
    preview.problem = decoded ? "" : decoded.error().message();
    return preview;
}

void RawDumpDialog::startPreview()
{
    m_job->start(
        [bytes = m_preview.bytes, path = m_path,
         layout = attempt([this] { return chosenLayout(); })](const Progress& progress) {
            return layout ? decode({bytes}, path, *layout, progress.stop)
                          : Preview{.bytes = bytes, .problem = layout.error().message()};
        },
        [this](Result<Preview> preview) {
            showPreview(preview ? std::move(*preview) : Preview{.problem = preview.error().message()});
        });
}

void RawDumpDialog::showPreview(Preview preview)
{
    m_preview = std::move(preview);
    if (!m_preview.subject)
        m_status->setText(qs(m_preview.problem));
    else if (m_preview.notes.empty())
        m_status->setText(QString("The layout fills the file's %1 bytes exactly.").arg(m_preview.bytes->size()));
    else
        m_status->setText(qs(fmt::format("Note: {}.", fmt::join(m_preview.notes, ".\nNote: "))));
    setRole(*m_status, !m_preview.subject ? "error" : m_preview.notes.empty() ? "muted" : "warning");
    m_offers->clear();
    for (const BufferLayout& offer : m_preview.offers)
        m_offers->addItem(qs(BufferMap(offer).summary()));
    m_offersTitle->setVisible(m_offers->count() > 0);
    m_offers->setVisible(m_offers->count() > 0);
    m_panel->setSubject(m_preview.subject, "Set a type, shape and layout that fit the file.");
}

} // namespace layerscope
