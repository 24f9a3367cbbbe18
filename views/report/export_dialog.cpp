#include "views/report/export_dialog.h"

#include "engine/report/report_data.h"
#include "views/common/qt_text.h"

#include <QBoxLayout>
#include <QButtonGroup>
#include <QCheckBox>
#include <QDialogButtonBox>
#include <QLabel>
#include <QPushButton>
#include <QRadioButton>

namespace layerscope {
namespace {

constexpr std::pair<const char*, const char*> formats[] = {
    {"html", "&HTML: one file that works offline"},    {"pdf", "&PDF: for printing"},
    {"md", "&Markdown: fits a GitHub issue"},          {"csv", "CS&V: a row for each layer"},
    {"json", "&JSON: for scripts, and as a baseline"}, {"zip", "&Bundle: report, reproducer and workspace"},
};

void addHeading(QVBoxLayout& column, const QString& text)
{
    column.addSpacing(column.isEmpty() ? 0 : 10);
    column.addWidget(plainLabel(text, "muted"));
}

} // namespace

ExportDialog::ExportDialog(QWidget* parent)
    : QDialog(parent), m_formats(new QButtonGroup(this)),
      m_baseline(new QCheckBox("Compare with an &earlier JSON report"))
{
    setWindowTitle("Export report");
    auto* left = new QVBoxLayout;
    addHeading(*left, "Format");
    for (const auto& [extension, text] : formats) {
        auto* button = new QRadioButton(text);
        button->setObjectName(extension);
        m_formats->addButton(button);
        left->addWidget(button);
    }
    m_formats->buttons().front()->setChecked(true);
    addHeading(*left, "Baseline");
    left->addWidget(m_baseline);
    left->addStretch();

    auto* right = new QVBoxLayout;
    addHeading(*right, "Sections");
    for (const ReportPart& part : reportParts()) {
        if (part.name == "values")
            addHeading(*right, "Include (untick to keep private)");
        QCheckBox* box = m_parts.emplace_back(new QCheckBox(qs(part.title)));
        box->setObjectName(qs(part.name));
        box->setChecked(true);
        right->addWidget(box);
    }

    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
    buttons->addButton("Export…", QDialogButtonBox::AcceptRole)->setDefault(true);
    connect(buttons, &QDialogButtonBox::accepted, this, &QDialog::accept);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);

    auto* columns = new QHBoxLayout;
    columns->addLayout(left);
    columns->addSpacing(28);
    columns->addLayout(right);
    auto* stack = new QVBoxLayout(this);
    stack->setContentsMargins(20, 16, 20, 16);
    stack->addLayout(columns);
    stack->addSpacing(10);
    stack->addWidget(buttons);
}

QString ExportDialog::extension() const
{
    return m_formats->checkedButton()->objectName();
}

std::vector<std::string> ExportDialog::omitted() const
{
    std::vector<std::string> names;
    for (const QCheckBox* box : m_parts) {
        if (!box->isChecked())
            names.push_back(box->objectName().toStdString());
    }
    return names;
}

bool ExportDialog::wantsBaseline() const
{
    return m_baseline->isChecked();
}

} // namespace layerscope
