#include "views/plots/waveform_view.h"

#include "model/base/text.h"
#include "views/common/qt_text.h"
#include "views/common/theme.h"

#include <QPainter>
#include <fmt/format.h>

#include <algorithm>

namespace layerscope {

WaveformView::WaveformView(QWidget* parent) : QWidget(parent)
{
    setObjectName("Waveform");
    setAccessibleName("Waveform");
    hide();
}

void WaveformView::setWaveform(Waveform waveform)
{
    m_waveform = std::move(waveform);
    const QString words = qs(fmt::format("A recording of {} s with a peak of {}. The model gets it from {} to {} s.",
                                         numberText(m_waveform.seconds), numberText(m_waveform.peak),
                                         numberText(m_waveform.from), numberText(m_waveform.to)));
    setToolTip(words);
    setAccessibleDescription(words);
    setVisible(!m_waveform.highs.empty());
    update();
}

void WaveformView::paintEvent(QPaintEvent* /*event*/)
{
    constexpr int axisHeight = 18;
    const bool hasAxis = height() > 3 * axisHeight;
    const QRectF area(0, 0, width(), height() - (hasAxis ? axisHeight : 0));
    const std::size_t columns = m_waveform.highs.size();
    if (columns == 0 || m_waveform.seconds <= 0)
        return;
    QPainter painter(this);
    const double from = area.width() * m_waveform.from / m_waveform.seconds;
    const double to = std::max(area.width() * m_waveform.to / m_waveform.seconds, from + 1);
    painter.fillRect(area, theme().canvas);
    painter.fillRect(QRectF(from, 0, to - from, area.height()), blend(theme().canvas, theme().accent, 0.15));
    const double reach = area.height() / 2 - 2;
    for (int x = 0; x < width(); ++x) {
        const std::size_t first = x * columns / width();
        const std::size_t count = std::max<std::size_t>((x + 1) * columns / width() - first, 1);
        const double high = std::ranges::max(std::span(m_waveform.highs).subspan(first, count));
        const double low = std::ranges::min(std::span(m_waveform.lows).subspan(first, count));
        painter.fillRect(QRectF(x, area.center().y() - high * reach, 1, std::max((high - low) * reach, 1.0)),
                         x + 1 > from && x < to ? theme().accent : theme().neutral);
    }
    if (!hasAxis)
        return;
    const QRectF axis(0, area.bottom(), area.width(), axisHeight);
    painter.setFont(interfaceFont(12));
    painter.setPen(theme().mutedText);
    painter.drawText(axis, Qt::AlignLeft | Qt::AlignVCenter, "0 s");
    painter.drawText(axis, Qt::AlignRight | Qt::AlignVCenter, qs(numberText(m_waveform.seconds) + " s"));
    painter.drawText(axis, Qt::AlignCenter,
                     qs(fmt::format("The model gets {} to {} s · peak {}", numberText(m_waveform.from),
                                    numberText(m_waveform.to), numberText(m_waveform.peak))));
}

} // namespace layerscope
