#include "views/plots/layer_error_view.h"

#include "engine/analysis/error_sums.h"
#include "model/base/text.h"
#include "views/common/job.h"
#include "views/common/qt_text.h"
#include "views/plots/plot_style.h"

#include <QPushButton>
#include <QToolTip>
#include <fmt/format.h>
#include <qcustomplot.h>

namespace layerscope {
namespace {

constexpr double lowestDb = -20;
constexpr double highestDb = 80;
/// Points that stand for this many elements are drawn stronger.
constexpr std::int64_t crowded = 8;

std::string figuresText(const LayerError& layer)
{
    std::vector<std::string> parts;
    if (layer.own)
        parts.push_back("own " + decibelText(layer.own->sqnrDb));
    if (layer.total) {
        parts.push_back("total " + decibelText(layer.total->sqnrDb));
        parts.push_back(fmt::format("MSE {:.3g} · largest {:.3g} · cosine {:.4f}", layer.total->mse,
                                    layer.total->maxAbs, layer.total->cosine));
    }
    if (layer.ownSteps)
        parts.push_back(fmt::format("own error up to {:.1f} steps", *layer.ownSteps));
    if (layer.clippedShare.value_or(0) > 0)
        parts.push_back(percentText(*layer.clippedShare) + " clipped");
    if (layer.levels > 0)
        parts.push_back(fmt::format("{} of {} levels", layer.levelsUsed, layer.levels));
    if (layer.weights)
        parts.push_back("weights " + decibelText(layer.weights->sqnrDb));
    return fmt::format("{}", fmt::join(parts, " · "));
}

double heightOf(double db)
{
    return std::isnan(db) ? lowestDb : std::clamp(db, lowestDb, highestDb);
}

/// A part stands out if it is poor, and far worse than most.
double outlierLimit(const std::vector<PartError>& parts)
{
    constexpr double poorDb = 10;
    constexpr double gapDb = 20;
    std::vector<double> figures;
    for (const PartError& part : parts)
        figures.push_back(heightOf(part.ownDb));
    std::ranges::sort(figures);
    return figures.empty() ? poorDb : std::min(poorDb, figures[figures.size() / 2] - gapDb);
}

QCPGraph* addDots(QCustomPlot& plot, const QColor& colour, double size)
{
    QCPGraph* dots = plot.addGraph();
    dots->setLineStyle(QCPGraph::lsNone);
    dots->setScatterStyle({QCPScatterStyle::ssDisc, QPen(colour, 0), colour, size});
    dots->setAdaptiveSampling(false);
    return dots;
}

} // namespace

LayerErrorView::LayerErrorView(QWidget* parent)
    : QWidget(parent), m_job(new Job(this)), m_hint(emptyHint({})), m_content(new QWidget),
      m_figures(plainLabel({}, "muted")), m_worstInput(new QPushButton), m_partsPlot(new QCustomPlot),
      m_scatterPlot(new QCustomPlot)
{
    m_figures->setWordWrap(true);
    m_figures->setFont(interfaceFont(12));
    m_figures->setToolTip("Own: what this layer alone adds. Total: with both sides running freely, as are the mean "
                          "squared error, the largest error and the cosine.");
    m_partsPlot->setAccessibleName("Error per channel");
    m_scatterPlot->setAccessibleName("This model's values against the reference's");
    m_scatterPlot->setToolTip(
        "Each value against the reference's; right ones lie on the diagonal. Click a point to select it.");

    auto* grid = new QGridLayout(m_content);
    grid->setContentsMargins(10, 6, 6, 0);
    grid->setSpacing(2);
    auto* heading = new QHBoxLayout;
    heading->addWidget(m_figures, 1);
    heading->addWidget(m_worstInput);
    grid->addLayout(heading, 0, 0, 1, 2);
    grid->addWidget(m_partsPlot, 1, 0);
    grid->addWidget(m_scatterPlot, 1, 1);
    grid->setRowStretch(1, 1);
    grid->setColumnStretch(0, 3);
    grid->setColumnStretch(1, 2);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->addWidget(m_content);
    layout->addWidget(m_hint);

    connect(m_worstInput, &QPushButton::clicked, this, [this] { emit inputPicked(m_layer->worstInput); });
    connect(m_partsPlot, &QCustomPlot::mouseMove, this, &LayerErrorView::describePartAt);
    connect(m_partsPlot, &QCustomPlot::mousePress, this, &LayerErrorView::pickChannelAt);
    connect(m_scatterPlot, &QCustomPlot::mousePress, this, &LayerErrorView::pickPointAt);
    setLayer({}, nullptr, {});
}

void LayerErrorView::setLayer(std::shared_ptr<const Comparison> comparison, const LayerError* layer,
                              const QString& title)
{
    if (layer && layer == m_layer && comparison == m_comparison)
        return;
    m_comparison = std::move(comparison);
    m_layer = layer && layer->total ? layer : nullptr;
    m_job->cancel();
    m_content->setVisible(m_layer != nullptr);
    m_hint->setVisible(m_layer == nullptr);
    if (!m_comparison)
        m_hint->setText("Give the model an input, then select a layer to see its error by channel and value by value.");
    else if (!layer)
        m_hint->setText("Select a layer to see its error by channel and value by value.");
    else
        m_hint->setText(title + (layer->isUnpaired ? " has no counterpart on the other side." : " has no figures."));
    if (!m_layer)
        return;

    m_figures->setText(title + " · " + qs(figuresText(*m_layer)));
    m_worstInput->setVisible(m_comparison->inputsUsed > 1);
    m_worstInput->setEnabled(m_layer->worstInput != m_comparison->shownInput);
    m_worstInput->setText("Show worst input");
    m_worstInput->setToolTip(plainToolTip(qs(
        fmt::format("{}, at {}", m_comparison->inputNames[m_layer->worstInput], decibelText(m_layer->worstInputDb)))));
    m_scatter = {};
    if (isVisible())
        startScatter();
}

void LayerErrorView::startScatter()
{
    drawParts();
    drawScatter();
    m_job->start([reference = m_comparison->reference->find(m_layer->measured),
                  value = m_comparison->values->find(m_layer->measured)](
                     const Progress&) { return scatterOf(reference, value); },
                 [this](Result<Scatter> scatter) {
                     m_scatter = std::move(scatter).value_or(Scatter());
                     drawScatter();
                 });
}

const std::vector<PartError>& LayerErrorView::parts() const
{
    return m_layer->slices.empty() ? m_layer->channels : m_layer->slices;
}

void LayerErrorView::drawParts()
{
    QCustomPlot& plot = *m_partsPlot;
    plot.clearPlottables();
    stylePlot(plot, theme());
    QCPBars* usual = addBars(plot, theme().neutral);
    QCPBars* outliers = addBars(plot, theme().error);
    const double outlierDb = outlierLimit(parts());
    QCPGraph* total = addDots(plot, theme().text, 3);
    QCPRange range(0, 20);
    for (int part = 0; part < std::ssize(parts()); ++part) {
        // A channel that is all zeros on both sides has nothing to show, and would only stretch the axis.
        for (const double db : {parts()[part].ownDb, parts()[part].totalDb})
            range.expand(std::isfinite(db) ? heightOf(db) : 0);
        const double own = heightOf(parts()[part].ownDb);
        (own < outlierDb ? outliers : usual)->addData(part, own);
        total->addData(part, heightOf(parts()[part].totalDb));
    }
    auto ticker = QSharedPointer<QCPAxisTickerFixed>::create();
    ticker->setScaleStrategy(QCPAxisTickerFixed::ssMultiples);
    plot.xAxis->setTicker(ticker);
    plot.xAxis->setRange(-0.6, static_cast<double>(parts().size()) - 0.4);
    if (parts().empty())
        plot.xAxis->setLabel("This tensor has one channel, or too many to tell apart");
    else
        plot.xAxis->setLabel(QString(m_layer->slices.empty() ? "channel" : "input of the concatenation") +
                             " (bar: own, dot: total)");
    plot.yAxis->setLabel("SQNR, dB");
    plot.yAxis->ticker()->setTickCount(3);
    plot.yAxis->setRange(range.lower < 0 ? range.lower - 2 : 0, range.upper + 2);
    plot.replot(QCustomPlot::rpQueuedReplot);
}

void LayerErrorView::drawScatter()
{
    QCustomPlot& plot = *m_scatterPlot;
    plot.clearPlottables();
    stylePlot(plot, theme());
    const Interval range = m_scatter.range.width() > 0 ? m_scatter.range : Interval{0, 1};
    QCPGraph* diagonal = plot.addGraph();
    diagonal->setPen(QPen(theme().mutedText, 1, Qt::DashLine));
    diagonal->setData({range.lowest, range.highest}, {range.lowest, range.highest});
    std::array<QVector<QCPGraphData>, 2> points;
    for (const ScatterPoint& point : m_scatter.points)
        points[point.count >= crowded ? 1 : 0].push_back({point.reference, point.value});
    addDots(plot, blend(theme().panel, theme().accent, 0.65), 2)->data()->set(points[0]);
    addDots(plot, theme().accent, 2.5)->data()->set(points[1]);
    for (QCPAxis* axis : {plot.xAxis, plot.yAxis}) {
        axis->setRange(range.lowest - range.width() / 30, range.highest + range.width() / 30);
        axis->ticker()->setTickCount(3);
    }
    plot.xAxis->setLabel(m_scatter.nonFinite > 0 ? QString("reference (%1 not finite)").arg(m_scatter.nonFinite)
                                                 : "reference");
    plot.yAxis->setLabel(m_comparison->kind == ComparisonKind::Device ? "device" : "this model");
    plot.replot(QCustomPlot::rpQueuedReplot);
}

void LayerErrorView::describePartAt(const QMouseEvent* event)
{
    const auto part = std::llround(m_partsPlot->xAxis->pixelToCoord(event->position().x()));
    std::string text;
    if (m_layer && part >= 0 && part < std::ssize(parts())) {
        text = fmt::format("{} {}: own {}, total {}", m_layer->slices.empty() ? "Channel" : "Input", part,
                           decibelText(parts()[part].ownDb), decibelText(parts()[part].totalDb));
    }
    QToolTip::showText(event->globalPosition().toPoint(), qs(text), m_partsPlot);
}

void LayerErrorView::pickChannelAt(const QMouseEvent* event)
{
    const auto channel = std::llround(m_partsPlot->xAxis->pixelToCoord(event->position().x()));
    const Shape shape = m_layer ? m_comparison->values->find(m_layer->measured).shape() : Shape();
    if (m_layer && m_layer->slices.empty() && m_layer->channelAxis < std::ssize(shape) && channel >= 0 &&
        channel < shape[m_layer->channelAxis])
        emit elementPicked(channel * elementsAfter(shape, m_layer->channelAxis));
}

void LayerErrorView::pickPointAt(const QMouseEvent* event)
{
    const auto distance = [&](const ScatterPoint& point) {
        const QPointF at(m_scatterPlot->xAxis->coordToPixel(point.reference),
                         m_scatterPlot->yAxis->coordToPixel(point.value));
        return (at - event->position()).manhattanLength();
    };
    if (!m_scatter.points.empty())
        emit elementPicked(std::ranges::min_element(m_scatter.points, {}, distance)->element);
}

void LayerErrorView::changeEvent(QEvent* event)
{
    if (event->type() == QEvent::PaletteChange && m_layer) {
        drawParts();
        drawScatter();
    }
    QWidget::changeEvent(event);
}

void LayerErrorView::showEvent(QShowEvent* event)
{
    if (m_layer && m_scatter.points.empty())
        startScatter();
    QWidget::showEvent(event);
}

} // namespace layerscope
