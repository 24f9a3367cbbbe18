#pragma once

#include "engine/audio/audio_plan.h"
#include "engine/audio/sound.h"

#include <string>
#include <vector>

namespace layerscope {

/// A recording, and where the pieces lie in it that are an input's samples. The last may reach past its end.
struct CutSound {
    AudioPlan plan;
    Sound sound;
    std::int64_t pieces = 1;
    /// In frames. `frames` is the plan's, unless that is open.
    std::int64_t frames = 0;
    std::int64_t first = 0;
    std::int64_t step = 0;

    /// In samples.
    std::int64_t startOf(std::int64_t piece) const { return (first + piece * step) * plan.frameStep; }
    std::int64_t endOf(std::int64_t piece) const { return startOf(piece) + plan.samplesIn(frames); }
};

/// An error names the file.
CutSound cutSound(const Path& file, const TensorInfo& input, const AudioChoices& choices);

/// In the input's shape. A front end with a memory runs on from one piece to the next, as it does on a device.
Tensors piecesOf(const CutSound& cut, const TensorInfo& input);

/// What was done and assumed.
std::vector<std::string> notesOf(const CutSound& cut);

} // namespace layerscope
