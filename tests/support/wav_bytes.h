#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <string>
#include <vector>

namespace layerscope::test {

/// A WAV file of 16-bit samples, with the channels interleaved.
inline std::string wavBytes(const std::vector<std::int16_t>& samples, int rate = 16000, int channels = 1)
{
    const auto number = [](std::uint32_t value) { return std::string(reinterpret_cast<const char*>(&value), 4); };
    const auto size = static_cast<std::uint32_t>(2 * samples.size());
    return "RIFF" + number(36 + size) + "WAVEfmt " + number(16) + number(1 | channels << 16) + number(rate) +
           number(2 * rate * channels) + number(2 * channels | 16 << 16) + "data" + number(size) +
           std::string(reinterpret_cast<const char*>(samples.data()), size);
}

/// At 16 kHz and half of full scale.
inline std::vector<std::int16_t> toneOf(double hertz, int count)
{
    std::vector<std::int16_t> samples(count);
    for (int at = 0; at < count; ++at)
        samples[at] =
            static_cast<std::int16_t>(std::lround(16384 * std::sin(2 * std::numbers::pi * hertz * at / 16000)));
    return samples;
}

} // namespace layerscope::test
