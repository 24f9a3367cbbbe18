#include "app/window/device/run_on_dialog.h"

#include "app/session/device/device_choice.h"
#include "model/base/error.h"
#include "views/common/qt_text.h"

#include <QCheckBox>
#include <QComboBox>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QLabel>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QSettings>

namespace layerscope {
namespace {

QString joined(const Settings::Values& values, QChar separator)
{
    QStringList texts;
    for (const std::string& value : values)
        texts << qs(value);
    return texts.join(separator);
}

Settings::Values valuesIn(const QString& text, QChar separator = '\n')
{
    Settings::Values values;
    for (const QString& part : text.split(separator)) {
        if (!part.trimmed().isEmpty())
            values.push_back(part.trimmed().toStdString());
    }
    return values;
}

QLineEdit* lineFor(const Settings& settings, const Option& option, const QString& placeholder)
{
    auto* line = new QLineEdit(joined(settings.list(option), ';'));
    line->setObjectName(qs(option.name));
    line->setPlaceholderText(placeholder);
    return line;
}

} // namespace

RunOnDialog::RunOnDialog(const Settings& settings, const QString& usualRuntime, QWidget* parent)
    : QDialog(parent), m_runtime(new QComboBox), m_python(lineFor(settings, option::python, "python3")),
      m_host(lineFor(settings, option::runHost, "This computer, or USER@HOST through ssh")),
      m_delegate(lineFor(settings, option::delegate, "None, or a library such as libvx_delegate.so")),
      m_options(new QPlainTextEdit(joined(settings.list(option::delegateOption), '\n'))), m_optimization(new QComboBox),
      m_timeout(lineFor(settings, option::runTimeout, "300")),
      m_timesLayers(new QCheckBox("Time each layer alone, if the runtime has no profile")),
      m_problem(plainLabel({}, "muted"))
{
    setWindowTitle("Run on a runtime");
    for (const std::string_view name : runtimeNames())
        m_runtime->addItem(qs(name));
    m_runtime->setEditable(true);
    m_runtime->setCurrentText(qs(settings.text(option::runOn, usualRuntime.toStdString())));
    m_runtime->setToolTip("For a provider, type its name after a colon: onnxruntime:OpenVINO");
    m_optimization->addItems({"all", "extended", "basic", "none"});
    m_optimization->setCurrentText(qs(settings.text(option::optimize)));
    m_options->setPlaceholderText("KEY=VALUE, one a line");
    m_options->setTabChangesFocus(true);
    m_options->setFixedHeight(4 * fontMetrics().height());
    m_timesLayers->setChecked(settings.has(option::timeLayers) || !settings.has(option::runOn));
    m_problem->setWordWrap(true);
    if (!settings.has(option::runOn) && !settings.has(option::python) && !settings.has(option::runHost)) {
        m_python->setText(QSettings().value("device/python").toString());
        m_host->setText(QSettings().value("device/host").toString());
    }

    QLabel* explanation = plainLabel("Starts Python, runs the model there on every input, and compares what it gives. "
                                     "That Python needs NumPy and the runtime's package.");
    explanation->setWordWrap(true);
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
    m_run = buttons->addButton("Run", QDialogButtonBox::AcceptRole);
    m_run->setDefault(true);
    auto* form = new QFormLayout(this);
    form->setVerticalSpacing(10);
    form->addRow(explanation);
    form->addRow("&Runtime", m_runtime);
    form->addRow("&Python", m_python);
    form->addRow("&Host", m_host);
    form->addRow("&Delegate", m_delegate);
    form->addRow("Its &options", m_options);
    form->addRow("Optimi&zation", m_optimization);
    form->addRow("&Seconds to wait", m_timeout);
    form->addRow("", m_timesLayers);
    form->addRow(m_problem);
    form->addRow(buttons);
    setMinimumWidth(600);

    connect(buttons, &QDialogButtonBox::accepted, this, &QDialog::accept);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    connect(this, &QDialog::accepted, this, &RunOnDialog::remember);
    connect(m_runtime, &QComboBox::currentTextChanged, this, &RunOnDialog::check);
    connect(m_options, &QPlainTextEdit::textChanged, this, &RunOnDialog::check);
    for (const QLineEdit* line : {m_python, m_host, m_delegate, m_timeout})
        connect(line, &QLineEdit::textChanged, this, &RunOnDialog::check);
    check();
}

Settings RunOnDialog::applyTo(Settings settings) const
{
    const bool isOptimizedLess = m_optimization->isEnabled() && m_optimization->currentIndex() > 0;
    settings.set(option::runOn, {m_runtime->currentText().trimmed().toStdString()});
    settings.set(option::python, valuesIn(m_python->text()));
    settings.set(option::runHost, valuesIn(m_host->text()));
    settings.set(option::delegate, valuesIn(m_delegate->text(), ';'));
    settings.set(option::delegateOption, valuesIn(m_options->toPlainText()));
    settings.set(option::optimize, valuesIn(isOptimizedLess ? m_optimization->currentText() : QString()));
    settings.set(option::runTimeout, valuesIn(m_timeout->text()));
    settings.set(option::timeLayers, m_timesLayers->isChecked() ? Settings::Values{"true"} : Settings::Values());
    return settings;
}

void RunOnDialog::check()
{
    m_optimization->setEnabled(m_runtime->currentText().startsWith(qs(runtimeNames().back())));
    const Result<DeviceChoice> choice = attempt([this] { return deviceChoice(applyTo({})); });
    m_problem->setText(choice ? QString() : qs(choice.error().message()));
    m_run->setEnabled(choice.has_value());
}

void RunOnDialog::remember() const
{
    QSettings().setValue("device/python", m_python->text());
    QSettings().setValue("device/host", m_host->text());
}

} // namespace layerscope
