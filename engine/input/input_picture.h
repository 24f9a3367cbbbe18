#pragma once

#include "engine/input/preprocess.h"

#include <span>

namespace layerscope {

/// The first of a sample's real values that is a picture, as the model got it. Where a plan made it, its normalization
/// is undone; an array is stretched from its lowest value to its highest. Without pixels if none is a picture.
Picture inputPicture(const Tensors& real, std::span<const PicturePlan> plans);

} // namespace layerscope
