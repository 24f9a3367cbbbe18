#pragma once

#include "engine/audio/waveform.h"

#include <QWidget>

namespace layerscope {

/// A recording, with the part that the model gets in the accent colour. If it is tall enough, it has a time axis.
class WaveformView : public QWidget {
public:
    explicit WaveformView(QWidget* parent = nullptr);

    /// It hides itself for one without columns.
    void setWaveform(Waveform waveform);

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    Waveform m_waveform;
};

} // namespace layerscope
