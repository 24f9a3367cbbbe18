#pragma once

#include "engine/input/picture_place.h"
#include "engine/truth/readers.h"

namespace layerscope {

/// Where each input's picture lies in the model's input. Any thread may ask.
class PictureFrames {
public:
    explicit PictureFrames(TruthReading& reading);

    /// As it is fed. Nothing for an input that is no picture.
    std::optional<PictureSize> sizeOf(std::size_t input) const;
    Area frameOf(std::size_t input) const;

private:
    Preprocessing m_plan;
    bool m_turnsUpright;
    /// Empty for an input that is no picture.
    std::vector<Path> m_files;
};

} // namespace layerscope
