#pragma once

#include "views/common/theme.h"

#include <QSize>

class QCPAxis;
class QCPBars;
class QCustomPlot;
class QPainter;

namespace layerscope {

/// Gives a plot the theme's background, axes, grid, legend and fonts. Call it again when the theme changes.
void stylePlot(QCustomPlot& plot, const Theme& colours);

/// Powers of ten, or plain numbers.
void setLogarithmic(QCPAxis& axis, bool logarithmic);

/// Plain bars without an outline. With a name they are in the legend.
QCPBars* addBars(QCustomPlot& plot, const QColor& colour, const QString& name = {});

/// Paints a plot that need not be shown, at the painter's origin. It stays lines and text in SVG and PDF.
void paintPlot(QCustomPlot& plot, QPainter& painter, QSize size);

} // namespace layerscope
