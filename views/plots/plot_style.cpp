#include "views/plots/plot_style.h"

#include <QPicture>
#include <qcustomplot.h>

namespace layerscope {
namespace {

constexpr int labelPixels = 11;

void styleAxis(QCPAxis& axis, const Theme& colours)
{
    axis.setBasePen(QPen(colours.border));
    axis.setTickPen(QPen(colours.border));
    axis.setTickLength(0, 3);
    axis.setSubTicks(false);
    axis.setTickLabelColor(colours.mutedText);
    axis.setTickLabelFont(interfaceFont(labelPixels));
    axis.setTickLabelPadding(3);
    axis.setLabelColor(colours.mutedText);
    axis.setLabelFont(interfaceFont(labelPixels));
    axis.setLabelPadding(2);
    axis.setPadding(2);
    axis.grid()->setPen(QPen(blend(colours.panel, colours.border, 0.5)));
    axis.grid()->setZeroLinePen(Qt::NoPen);
    axis.grid()->setVisible(axis.axisType() == QCPAxis::atLeft);
}

} // namespace

void stylePlot(QCustomPlot& plot, const Theme& colours)
{
    plot.setBackground(colours.panel);
    plot.setLocale(QLocale::c());
    plot.setFont(interfaceFont(labelPixels));
    for (QCPAxisRect* area : plot.axisRects()) {
        area->setMinimumMargins({6, 6, 12, 6});
        for (QCPAxis* axis : area->axes())
            styleAxis(*axis, colours);
    }
    plot.legend->setBrush(Qt::NoBrush);
    plot.legend->setBorderPen(Qt::NoPen);
    plot.legend->setTextColor(colours.mutedText);
    plot.legend->setFont(interfaceFont(labelPixels));
    plot.legend->setIconSize(14, 9);
    plot.legend->setIconTextPadding(4);
    plot.legend->setMargins({2, 0, 2, 0});
    plot.legend->setRowSpacing(0);
}

void setLogarithmic(QCPAxis& axis, bool logarithmic)
{
    axis.setScaleType(logarithmic ? QCPAxis::stLogarithmic : QCPAxis::stLinear);
    axis.setTicker(QSharedPointer<QCPAxisTicker>(logarithmic ? new QCPAxisTickerLog : new QCPAxisTicker));
    axis.ticker()->setTickCount(4);
    axis.setNumberFormat(logarithmic ? "eb" : "g");
    axis.setNumberPrecision(logarithmic ? 0 : 6);
}

QCPBars* addBars(QCustomPlot& plot, const QColor& colour, const QString& name)
{
    auto* bars = new QCPBars(plot.xAxis, plot.yAxis);
    bars->setPen(Qt::NoPen);
    bars->setBrush(colour);
    bars->setWidth(0.66);
    bars->setName(name);
    if (!name.isEmpty())
        bars->addToLegend();
    return bars;
}

void paintPlot(QCustomPlot& plot, QPainter& painter, QSize size)
{
    // QCustomPlot paints only with a painter of its own kind, so its strokes are recorded and played back.
    QPicture strokes;
    QCPPainter recorder(&strokes);
    recorder.setMode(QCPPainter::pmVectorized);
    plot.toPainter(&recorder, size.width(), size.height());
    recorder.end();
    painter.save();
    painter.scale(static_cast<double>(strokes.logicalDpiX()) / painter.device()->logicalDpiX(),
                  static_cast<double>(strokes.logicalDpiY()) / painter.device()->logicalDpiY());
    painter.drawPicture(0, 0, strokes);
    painter.restore();
}

} // namespace layerscope
