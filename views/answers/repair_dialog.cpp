#include "views/answers/repair_dialog.h"

#include "model/base/file_guard.h"
#include "model/base/text.h"
#include "views/common/job.h"
#include "views/common/qt_text.h"
#include "views/common/theme.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QComboBox>
#include <QDoubleSpinBox>
#include <QFormLayout>
#include <QLabel>
#include <QLineEdit>
#include <QMessageBox>
#include <QProgressBar>
#include <QPushButton>
#include <QScrollArea>
#include <QScrollBar>
#include <QShortcut>

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

constexpr int progressSteps = 1000;

QPushButton* addButton(QBoxLayout& row, const QString& text, const std::function<void()>& act)
{
    auto* button = new QPushButton(text);
    button->setAutoDefault(false);
    QObject::connect(button, &QPushButton::clicked, button, act);
    row.addWidget(button);
    return button;
}

/// The engine's sentences name flags, for which the dialog has controls.
QString inDialogWords(const std::string& sentence)
{
    return qs(printable(sentence))
        .replace("use --keep-io-scales", "tick “Keep the scales of the inputs and outputs” and repair again")
        .replace("--keep-io-scales was given", "“Keep the scales of the inputs and outputs” is ticked")
        .replace("--raise-to int16", "Raise set to 16 bits")
        .replace("--raise-to float", "Raise set to float");
}

QLayout* pathRow(QWidget* field, const QString& button, const std::function<void()>& choose)
{
    auto* row = new QHBoxLayout;
    row->setSpacing(8);
    row->addWidget(field, 1);
    addButton(*row, button, choose);
    return row;
}

} // namespace

RepairDialog::RepairDialog(RepairSetup setup, QWidget* parent)
    : QDialog(parent), m_setup(std::move(setup)), m_job(new Job(this)), m_inputs(plainLabel(m_setup.inputsName)),
      m_fewInputs(new QWidget),
      m_perTensor(new QCheckBox("Keep one weight scale per &tensor, for accelerators that need it")),
      m_ioScales(new QCheckBox("Keep the &scales of the inputs and outputs")), m_raise(new QComboBox),
      m_loss(new QDoubleSpinBox), m_output(new QLineEdit(qs(pathText(m_setup.output)))), m_status(wrappingLabel()),
      m_progress(new QProgressBar), m_result(new QScrollArea)
{
    setWindowTitle(m_setup.isOnlyTried ? "Save model" : "Repair");
    resize(680, m_setup.isOnlyTried ? 340 : 640);
    m_status->setObjectName("status");
    m_progress->setRange(0, progressSteps);
    m_progress->setTextVisible(false);
    m_result->setAccessibleName("What was written");
    m_result->setWidgetResizable(true);
    m_result->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);

    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(18, 16, 18, 14);
    layout->setSpacing(10);
    layout->addWidget(m_choices = buildChoices());
    layout->addWidget(m_status);
    layout->addWidget(m_progress);
    layout->addWidget(m_result, 1);
    layout->addLayout(buildButtons());
    connect(m_job, &Job::progressed, this, [this](const QString& doing, double fraction) {
        m_status->setText(doing + "…");
        // A stage may pass over its inputs more than once.
        m_progress->setValue(std::max(m_progress->value(), static_cast<int>(std::lround(progressSteps * fraction))));
    });
    for (const QCheckBox* box : {m_perTensor, m_ioScales})
        connect(box, &QCheckBox::toggled, this, &RepairDialog::preferRepairing);
    connect(m_output, &QLineEdit::textChanged, this, &RepairDialog::preferRepairing);
    connect(m_raise, &QComboBox::currentIndexChanged, this, &RepairDialog::preferRepairing);
    connect(m_loss, &QDoubleSpinBox::valueChanged, this, &RepairDialog::preferRepairing);
    for (const auto& [key, step] :
         {std::pair(Qt::Key_PageUp, QScrollBar::SliderPageStepSub), {Qt::Key_PageDown, QScrollBar::SliderPageStepAdd}})
        new QShortcut(key, this, [this, step = step] { m_result->verticalScrollBar()->triggerAction(step); });
    m_choices->setHidden(m_setup.isOnlyTried);
    showState("A remedy is kept only if the answers gain on inputs that it was not fitted to. The result is a new "
              "file, and the original stays as it is.",
              "muted");
    if (m_setup.isOnlyTried)
        start();
}

void RepairDialog::addInputRows(QFormLayout& form)
{
    m_inputs->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    form.addRow("Inputs", pathRow(m_inputs, "Choose a &folder…", [this] {
                    if (const std::optional<Path> folder = m_setup.askFolder())
                        useFolder(*folder);
                }));
    auto* row = new QHBoxLayout(m_fewInputs);
    row->setContentsMargins({});
    row->addWidget(plainLabel(QString("There is %1 input. A repair needs a folder of them,\nto fit its remedies "
                                      "on some and to prove them on others.")
                                  .arg(m_setup.inputCount == 0 ? "no real" : "only one"),
                              "warning"),
                   1);
    if (!m_setup.folderOfInput.empty()) {
        addButton(*row, "&Use its folder", [this] {
            useFolder(m_setup.folderOfInput);
        })->setToolTip(plainToolTip(qs(pathText(m_setup.folderOfInput))));
    }
    form.addRow("", m_fewInputs);
    m_fewInputs->setHidden(m_setup.inputCount > 1);
}

QWidget* RepairDialog::buildChoices()
{
    auto* choices = new QWidget;
    auto* form = new QFormLayout(choices);
    form->setContentsMargins({});
    form->setVerticalSpacing(8);
    addInputRows(*form);
    m_ioScales->setToolTip("For an application that has them written into its code");
    form->addRow("", m_perTensor);
    form->addRow("", m_ioScales);
    if (m_setup.hasIntegerEnds) {
        QLabel* caution = plainLabel("A repair may change the scales of this model's integer inputs and outputs.\n"
                                     "Tick the box above if your application has them built in.",
                                     "warning");
        caution->setObjectName("scales");
        form->addRow("", caution);
        connect(m_ioScales, &QCheckBox::toggled, caution,
                [caution](bool keeps) { setRole(*caution, keeps ? "muted" : "warning"); });
    }
    m_raise->addItem("Nothing: every layer keeps its bits");
    m_raise->addItem("The fewest layers, to 16 bits", "int16");
    m_raise->addItem("The fewest layers, to float", "float");
    form->addRow("R&aise", m_raise);
    m_loss->setRange(0, 100);
    m_loss->setDecimals(1);
    m_loss->setSingleStep(0.5);
    m_loss->setSuffix(" points");
    m_loss->setSpecialValueText("No limit is set");
    m_loss->setToolTip("The share of right answers that the written file may lose");
    form->addRow("&Loss to reach", m_loss);
    m_output->setAccessibleName("Save as");
    form->addRow("Save as", pathRow(m_output, "C&hoose…", [this] {
                     if (const std::optional<Path> output = m_setup.askOutput()) {
                         m_setup.output = *output;
                         m_written.reset();
                         m_output->setText(qs(pathText(*output)));
                     }
                 }));
    return choices;
}

QLayout* RepairDialog::buildButtons()
{
    auto* row = new QHBoxLayout;
    row->addStretch();
    m_close = addButton(*row, "Close", [this] { reject(); });
    m_start = addButton(*row, "&Repair", [this] { start(); });
    m_open = addButton(*row, "&Open the new file", [this] {
        accept();
        if (m_repair)
            emit openRequested(*m_repair);
    });
    return row;
}

/// The file that was written is not of the new choices.
void RepairDialog::preferRepairing()
{
    if (!m_repair)
        return;
    m_repair.reset();
    showState("The figures below are of the earlier choices. Press Repair to apply the new ones.", "muted");
}

void RepairDialog::useFolder(const Path& folder)
{
    m_inputFolder = folder;
    m_inputs->setText(m_inputs->fontMetrics().elidedText(qs(pathText(folder)), Qt::ElideLeft, m_inputs->width()));
    m_fewInputs->hide();
    showState(m_status->text(), "muted");
    preferRepairing();
}

/// Takes a name that was typed. One from the file dialog has been asked about already, until a repair is saved there.
bool RepairDialog::settleOutput()
{
    if (m_output->text() == qs(pathText(m_setup.output)) && m_setup.output != m_written)
        return true;
    const Path typed = m_setup.output.parent_path() / Path(m_output->text().trimmed().toStdU16String());
    const auto isWritable = attempt([&] {
        require(typed.has_filename(), "Save as needs the name of a file");
        requireWritable(typed);
    });
    if (!isWritable) {
        showState(qs("Nothing was written: " + printable(isWritable.error().message())), "error");
        m_output->setFocus();
        return false;
    }
    if (std::error_code ignored; exists(typed, ignored)) {
        QMessageBox box(QMessageBox::Question, "Replace the file?",
                        qs(printable(pathText(typed) + " exists already. Replace it?")),
                        QMessageBox::Yes | QMessageBox::No, this);
        box.setTextFormat(Qt::PlainText);
        box.setDefaultButton(QMessageBox::No);
        if (box.exec() != QMessageBox::Yes)
            return false;
    }
    m_setup.output = typed;
    m_output->setText(qs(pathText(typed)));
    return true;
}

void RepairDialog::start()
{
    if (!settleOutput())
        return;
    const RepairChoices choices{.inputFolder = m_inputFolder,
                                .keepsPerTensor = m_perTensor->isChecked(),
                                .keepsIoScales = m_ioScales->isChecked(),
                                .raiseTo = m_raise->currentData().toString().toStdString(),
                                .lossPoints = m_loss->value() > 0 ? std::optional(m_loss->value()) : std::nullopt,
                                .output = m_setup.output};
    m_repair.reset();
    delete m_result->takeWidget();
    m_progress->setValue(0);
    m_job->start([write = m_setup.write, choices](const Progress& progress) { return write(choices, progress); },
                 [this](const Result<Repair>& repair) {
                     if (repair)
                         showRepair(*repair);
                     else
                         showState(qs("Nothing was written: " + printable(repair.error().message())), "error");
                 });
    showState("Starting…", "");
}

void RepairDialog::reject()
{
    if (!m_job->isRunning()) {
        QDialog::reject();
        return;
    }
    m_job->abandon();
    showState("Cancelled.", "muted");
}

void RepairDialog::showState(const QString& status, const char* role)
{
    const bool isRunning = m_job->isRunning();
    m_status->setText(status);
    setRole(*m_status, role);
    m_progress->setVisible(isRunning);
    m_choices->setEnabled(!isRunning);
    m_close->setText(isRunning ? "Cancel" : "Close");
    m_start->setHidden(m_setup.isOnlyTried);
    m_start->setEnabled(!isRunning && (m_setup.inputCount > 1 || !m_inputFolder.empty()));
    m_open->setVisible(m_repair.has_value());
    (m_repair ? m_open : m_start)->setDefault(true);
}

void RepairDialog::showRepair(const Repair& repair)
{
    const bool isInVain = repair.file.empty();
    if (!isInVain) {
        m_repair = repair;
        m_written = m_setup.output;
    }
    auto* content = new QWidget;
    auto* layout = new QVBoxLayout(content);
    layout->setContentsMargins(0, 0, 6, 0);
    for (const auto& [text, weight] : repairLines(repair)) {
        QLabel* label = wrappingLabel(inDialogWords(text), weight == RepairLine::Weight::Warning ? "warning" : "");
        if (weight == RepairLine::Weight::Result)
            label->setFont(interfaceFont(13, QFont::DemiBold));
        layout->addWidget(label);
    }
    for (const std::string& note : repair.notes)
        layout->addWidget(wrappingLabel(inDialogWords(note), "muted"));
    layout->addStretch();
    m_result->setWidget(content);
    if (isInVain) {
        const bool canRaise = m_raise->currentIndex() + 1 < m_raise->count();
        showState(
            QString("No remedy helps with these choices, so no file was saved.") +
                (canRaise ? " More bits in a few layers may help: choose them under Raise, and repair again." : ""),
            "warning");
        m_raise->setFocus();
        return;
    }
    const bool fallsShort = !repair.shortfall.empty() && repair.after.isWorse();
    showState(qs(printable("Saved in " + pathText(repair.file.parent_path()) +
                           (fallsShort ? ", but the answers are still worse" : ""))),
              fallsShort ? "warning" : "title");
    m_open->setFocus();
}

} // namespace layerscope
