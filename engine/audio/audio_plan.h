#pragma once

#include "engine/audio/audio_choices.h"
#include "model/graph/model.h"

#include <string>

namespace layerscope {

/// How sound is fed to one input. It is cut into *frames*, of which the front end makes `width` values each, and a
/// *piece* of `frames` frames is one sample. A waveform's frames are its single samples.
struct AudioPlan {
    FrontEnd frontEnd = FrontEnd::Waveform;
    /// It was told by the input's shape and scale.
    bool isAssumed = false;
    ModelPtr featureModel;
    int sampleRate = 0;
    /// In samples.
    std::int64_t frameLength = 1;
    std::int64_t frameStep = 1;
    std::int64_t width = 1;
    /// `openDimension` for as many as the recording has.
    std::int64_t frames = openDimension;
    /// The input's, with `frames` as it is above.
    Shape shape;
    bool hasFramesLast = false;

    std::int64_t melBands = 0;
    double lowestHertz = 0;
    double highestHertz = 0;
    double logOffset = 0;

    std::int64_t samplesIn(std::int64_t count) const { return (count - 1) * frameStep + frameLength; }
    /// The power of two that a frame is padded to.
    std::int64_t transformLength() const;
};

/// Throws if the input can take no sound, or not in the chosen way.
AudioPlan planAudio(const TensorInfo& input, const AudioChoices& choices);

/// One line, with every parameter.
std::string describeAudio(const AudioPlan& plan);

/// Whether the codes stand for 0 to 26, as those of TFLite Micro's speech features do.
bool hasMicroRange(const TensorInfo& input);

} // namespace layerscope
