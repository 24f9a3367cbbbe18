#include "views/panels/outputs_panel.h"

#include "engine/analysis/error_sums.h"
#include "model/base/text.h"
#include "views/common/qt_text.h"
#include "views/common/theme.h"

#include <QBoxLayout>
#include <QLabel>
#include <QPainter>
#include <QTreeWidget>

namespace layerscope {
namespace {

constexpr std::size_t mostOutputs = 32;
constexpr int rowPixels = 20;

/// A side's best classes, as names on bars.
class ClassBars : public QWidget {
public:
    ClassBars(QString heading, std::vector<ClassScore> classes, QColor Theme::* colour)
        : m_heading(std::move(heading)), m_classes(std::move(classes)), m_colour(colour)
    {
        setFixedHeight(rowPixels * static_cast<int>(m_classes.size() + 1));
        QStringList lines{m_heading};
        for (const ClassScore& entry : m_classes)
            lines << QString("%1 (index %2): %3")
                         .arg(nameOf(entry), QString::number(entry.index), qs(numberText(entry.score)));
        setAccessibleName(lines.join(". "));
        setToolTip(plainToolTip(lines.join('\n')));
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override
    {
        QPainter painter(this);
        painter.setRenderHint(QPainter::Antialiasing);
        painter.setFont(interfaceFont(12));
        painter.setPen(theme().mutedText);
        QRectF row(0, 0, width(), rowPixels - 2);
        painter.drawText(row, Qt::AlignVCenter, m_heading);
        const double lowest = std::min(0.0, m_classes.back().score);
        const double highest = std::max(1.0, m_classes.front().score);
        for (const ClassScore& entry : m_classes) {
            row.translate(0, rowPixels);
            const double share = std::isfinite(highest - lowest) ? (entry.score - lowest) / (highest - lowest) : 0;
            painter.setPen(Qt::NoPen);
            painter.setBrush(blend(theme().panel, theme().*m_colour, 0.4));
            painter.drawRoundedRect(QRectF(row.topLeft(), QSizeF(std::max(2.0, share * row.width()), row.height())), 3,
                                    3);
            painter.setPen(theme().text);
            const QRectF text = row.adjusted(6, 0, -6, 0);
            painter.drawText(text, Qt::AlignVCenter,
                             painter.fontMetrics().elidedText(nameOf(entry), Qt::ElideRight, width() - 64));
            painter.drawText(text, Qt::AlignVCenter | Qt::AlignRight, QString::number(entry.score, 'f', 3));
        }
    }

private:
    static QString nameOf(const ClassScore& entry)
    {
        return entry.label.empty() ? QString("class %1").arg(entry.index) : qs(entry.label);
    }

    QString m_heading;
    std::vector<ClassScore> m_classes;
    QColor Theme::* m_colour;
};

std::string verdictOn(const OutputError& output, const Comparison& comparison)
{
    if (!output.total || !comparison.hasFigures)
        return "not compared";
    std::string text = decibelText(output.total->sqnrDb);
    if (output.top1Agreement && comparison.inputsUsed > 1)
        text += fmt::format(" · top-1 agrees on {} of {} inputs", percentText(*output.top1Agreement),
                            comparison.inputsUsed);
    else if (output.top1Agreement)
        text += *output.top1Agreement > 0 ? " · top-1 agrees" : " · top-1 differs";
    return text;
}

void addOutput(QVBoxLayout& layout, const Graph& graph, const OutputError& output, const Comparison& comparison)
{
    QLabel* heading = plainLabel(qs(tensorLabel(graph, output.tensor) + " · " + verdictOn(output, comparison)));
    heading->setFont(interfaceFont(13, QFont::DemiBold));
    heading->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    heading->setToolTip(plainToolTip(heading->text() + "\nThe figure is the output's SQNR against the reference."));
    layout.addWidget(heading);
    if (output.top.empty())
        return;
    auto* sides = new QHBoxLayout;
    sides->setSpacing(14);
    const QString side = comparison.kind == ComparisonKind::Device ? "Device" : "This model";
    sides->addWidget(
        new ClassBars(side + ", on " + qs(comparison.inputNames[comparison.shownInput]), output.top, &Theme::accent));
    if (comparison.hasFigures && !output.referenceTop.empty())
        sides->addWidget(new ClassBars("Reference", output.referenceTop, &Theme::neutral));
    layout.addLayout(sides);
}

} // namespace

OutputsPanel::OutputsPanel(QWidget* parent) : QScrollArea(parent)
{
    setAccessibleName("Outputs");
    setWidgetResizable(true);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    setComparison({}, nullptr);
}

QWidget* OutputsPanel::worstInputs(const Graph& graph, const Comparison& comparison)
{
    auto* table = new QTreeWidget;
    table->setAccessibleName("The worst input of each layer");
    table->setToolTip("Click a row to see that layer on that input");
    table->setHeaderLabels({"Layer", "Worst input", "Total SQNR"});
    table->setRootIsDecorated(false);
    table->setUniformRowHeights(true);
    table->setMinimumHeight(8 * rowPixels);
    for (const LayerError& layer : comparison.layers) {
        if (!layer.total)
            continue;
        auto* item =
            new QTreeWidgetItem(table, {qs(nodeLabel(graph, layer.node)), qs(comparison.inputNames[layer.worstInput]),
                                        qs(decibelText(layer.worstInputDb))});
        item->setData(0, Qt::UserRole, layer.node);
        item->setData(1, Qt::UserRole, static_cast<qulonglong>(layer.worstInput));
    }
    table->resizeColumnToContents(0);
    const auto pick = [this](const QTreeWidgetItem* item) {
        emit inputPicked(item->data(1, Qt::UserRole).toULongLong(), item->data(0, Qt::UserRole).toInt());
    };
    connect(table, &QTreeWidget::itemClicked, this, pick);
    connect(table, &QTreeWidget::itemActivated, this, pick);
    return table;
}

void OutputsPanel::setComparison(const ModelPtr& model, const Comparison* comparison)
{
    if (QWidget* old = takeWidget())
        old->deleteLater();
    if (!comparison) {
        setWidget(emptyHint("Give the model an input to see its outputs beside the reference's."));
        return;
    }
    auto* content = new QWidget;
    auto* layout = new QVBoxLayout(content);
    layout->setContentsMargins(12, 8, 10, 8);
    const std::span outputs = comparison->outputs;
    for (const OutputError& output : outputs.first(std::min(outputs.size(), mostOutputs)))
        addOutput(*layout, model->main(), output, *comparison);
    if (outputs.size() > mostOutputs)
        layout->addWidget(
            plainLabel(QString("A report lists the other %1.").arg(outputs.size() - mostOutputs), "muted"));
    if (comparison->hasFigures && comparison->inputsUsed > 1)
        layout->addWidget(worstInputs(model->main(), *comparison), 1);
    layout->addStretch();
    setWidget(content);
}

} // namespace layerscope
