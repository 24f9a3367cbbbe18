#pragma once

#include "model/base/files.h"

#include <cstdint>
#include <optional>
#include <string_view>

namespace layerscope {

/// What turns sound into a model's input. The last is a model of the user's, and has no name.
enum class FrontEnd : std::uint8_t { Waveform, LogMel, Mfcc, MfccOp, Micro, Model };
inline constexpr std::string_view frontEndNames[] = {"waveform", "log-mel", "mfcc", "mfcc-op", "micro"};

/// Which pieces of a long recording are used.
enum class AudioCut : std::uint8_t { All, First, Loudest };
inline constexpr std::string_view audioCutNames[] = {"all", "first", "loudest"};

/// What is left open follows from the input's shape and scale.
struct AudioChoices {
    int sampleRate = 16000;
    std::optional<FrontEnd> frontEnd;
    /// For `FrontEnd::Model`.
    Path featureModel;
    /// The values of one frame.
    std::optional<std::int64_t> featureCount;
    /// In milliseconds.
    std::optional<double> frameLength;
    std::optional<double> frameStep;
    std::optional<double> pieceStep;
    std::optional<std::int64_t> melBands;
    std::optional<double> lowestHertz;
    std::optional<double> highestHertz;
    std::optional<double> logOffset;
    AudioCut cut = AudioCut::All;
    /// Without a value, the largest sample becomes 1.
    std::optional<double> gain = 1;
};

} // namespace layerscope
