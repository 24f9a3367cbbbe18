#include "engine/audio/waveform.h"

#include <algorithm>
#include <cmath>

namespace layerscope {

Waveform waveformOf(std::span<const float> samples, std::size_t columns)
{
    Waveform waveform{std::vector<float>(columns), std::vector<float>(columns)};
    for (std::size_t column = 0; column < columns && !samples.empty(); ++column) {
        const std::size_t first = column * samples.size() / columns;
        const std::size_t last = std::max((column + 1) * samples.size() / columns, first + 1);
        for (const float sample : samples.subspan(first, last - first)) {
            waveform.lows[column] = std::min(waveform.lows[column], std::isfinite(sample) ? sample : 0);
            waveform.highs[column] = std::max(waveform.highs[column], std::isfinite(sample) ? sample : 0);
        }
        waveform.peak = std::max({waveform.peak, -waveform.lows[column], waveform.highs[column]});
    }
    for (std::size_t column = 0; column < columns && waveform.peak > 0; ++column) {
        waveform.lows[column] /= waveform.peak;
        waveform.highs[column] /= waveform.peak;
    }
    return waveform;
}

} // namespace layerscope
