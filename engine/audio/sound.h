#pragma once

#include "model/base/files.h"

#include <string>
#include <vector>

namespace layerscope {

/// Over four hours at 16 kHz.
inline constexpr std::int64_t mostAudioSamples = std::int64_t{1} << 28;

/// One channel of sound, from -1 to 1.
struct Sound {
    std::vector<float> samples;
    int sampleRate = 0;
    /// What was done to it, and what is wrong with the file.
    std::vector<std::string> notes;
};

/// Channels are averaged. Without a `sampleRate` it keeps its own. An error names the file.
Sound readSound(const Path& file, int sampleRate = 0);

} // namespace layerscope
