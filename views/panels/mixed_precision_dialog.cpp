#include "views/panels/mixed_precision_dialog.h"

#include "engine/report/converter_options.h"
#include "model/base/text.h"
#include "views/common/job.h"
#include "views/common/qt_text.h"

#include <QApplication>
#include <QBoxLayout>
#include <QClipboard>
#include <QComboBox>
#include <QDoubleSpinBox>
#include <QFontDatabase>
#include <QLabel>
#include <QPlainTextEdit>
#include <QPushButton>
#include <fmt/format.h>

namespace layerscope {
namespace {

QString optionsText(const MixedPrecision& choice)
{
    std::string text;
    for (const RaisedLayer& layer : choice.layers)
        text += printable(fmt::format("# {} → {}", layer.label, layer.names.tensor)) + '\n';
    for (const ConverterOption& option : converterOptions(choice)) {
        if (!option.applies)
            continue;
        text += fmt::format("\n# {}\n", option.converter);
        for (const std::string& effect : option.effects)
            text += fmt::format("# {}\n", printable(effect));
        text += option.code + '\n';
    }
    return qs(text);
}

QLabel* captionFor(const QString& text, QWidget* field)
{
    auto* label = new QLabel(text);
    label->setBuddy(field);
    return label;
}

} // namespace

MixedPrecisionDialog::MixedPrecisionDialog(Search search, double targetDb, QWidget* parent)
    : QDialog(parent), m_search(std::move(search)), m_job(new Job(this)), m_target(new QDoubleSpinBox),
      m_raise(new QComboBox), m_summary(plainLabel()), m_options(new QPlainTextEdit), m_actions(new QWidget)
{
    setWindowTitle("Suggest mixed precision");
    resize(720, 460);
    m_target->setRange(0, 120);
    m_target->setDecimals(0);
    m_target->setSuffix(" dB");
    m_target->setValue(targetDb);
    m_target->setToolTip("The SQNR that the output should reach, taken before a final softmax or sigmoid");
    m_raise->addItems({"16 bits", "float"});
    m_summary->setWordWrap(true);
    m_options->setReadOnly(true);
    m_options->setAccessibleName("The layers as options of each converter");
    m_options->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));

    const auto addButton = [this](QBoxLayout* row, const QString& text, const std::function<void()>& act) {
        auto* button = new QPushButton(text);
        connect(button, &QPushButton::clicked, this, act);
        row->addWidget(button);
        return button;
    };
    auto* goal = new QHBoxLayout;
    for (QWidget* widget : std::initializer_list<QWidget*>{captionFor("&Reach", m_target), m_target,
                                                           captionFor("by raising &layers to", m_raise), m_raise})
        goal->addWidget(widget);
    goal->addStretch();
    addButton(goal, "&Suggest", [this] { startSearch(); })->setDefault(true);

    auto* actions = new QHBoxLayout(m_actions);
    actions->setContentsMargins({});
    addButton(actions, "&Try it", [this] {
        emit tryRequested(m_whatIf);
        accept();
    });
    addButton(actions, "&Copy", [this] { QApplication::clipboard()->setText(m_options->toPlainText()); });
    addButton(actions, "Save &as…", [this] { emit saveRequested(m_options->toPlainText()); });
    auto* bottom = new QHBoxLayout;
    bottom->addWidget(m_actions);
    bottom->addStretch();
    addButton(bottom, "Close", [this] { reject(); });

    auto* layout = new QVBoxLayout(this);
    layout->addLayout(goal);
    layout->addWidget(m_summary);
    layout->addWidget(m_options, 1);
    layout->addLayout(bottom);
    connect(m_job, &Job::progressed, this, [this](const QString& doing, double fraction) {
        m_summary->setText(QString("%1… %2 %").arg(doing).arg(std::lround(100 * fraction)));
    });
    startSearch();
}

void MixedPrecisionDialog::startSearch()
{
    m_actions->setEnabled(false);
    m_options->clear();
    const MixedPrecisionGoal goal{m_target->value(), m_raise->currentIndex() == 0 ? Change::Int16 : Change::Float};
    m_job->start([search = m_search, goal](const Progress& progress) { return search(goal, progress); },
                 [this](const Result<MixedPrecision>& choice) { showResult(choice); });
}

void MixedPrecisionDialog::showResult(const Result<MixedPrecision>& choice)
{
    m_summary->setText(qs(choice ? summaryOf(*choice) : choice.error().message()));
    if (!choice || choice->layers.empty())
        return;
    m_whatIf = choice->whatIf().text();
    m_options->setPlainText(optionsText(*choice));
    m_actions->setEnabled(true);
}

} // namespace layerscope
