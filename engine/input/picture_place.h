#pragma once

#include "engine/input/preprocess.h"

namespace layerscope {

struct PictureSize {
    int width = 0;
    int height = 0;
};

/// A stretch of an axis.
struct Extent {
    double start = 0;
    double length = 0;
};

/// Where `fitPicture` puts the whole picture, across and down, in shares of the input. A crop reaches past 0 and 1.
std::pair<Extent, Extent> placeInInput(PictureSize picture, const Preprocessing& plan);

} // namespace layerscope
