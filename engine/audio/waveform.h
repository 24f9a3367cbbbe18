#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace layerscope {

/// A signal as it is drawn: the extremes of each column, so that no peak is lost.
struct Waveform {
    /// As shares of `peak`.
    std::vector<float> lows;
    std::vector<float> highs;
    float peak = 0;
    double seconds = 0;
    /// The part that the model gets, in seconds.
    double from = 0;
    double to = 0;
};

/// Without its times. Values that are not finite count as 0.
Waveform waveformOf(std::span<const float> samples, std::size_t columns);

} // namespace layerscope
