#pragma once

#include "engine/truth/picture_frames.h"

#include <map>

namespace layerscope {

/// Boxes as their files have them: in shares of the whole picture, and with the files' own class numbers.
struct BoxLabels {
    /// For each input; nothing for one without a label.
    std::vector<std::optional<std::vector<Box>>> boxes;
    /// The names of the numbers, if the files list them.
    std::map<int, std::string> categories;
};

BoxLabels readCocoJson(TruthReading& reading, const PictureFrames& frames);
BoxLabels readYoloFolder(TruthReading& reading);

} // namespace layerscope
