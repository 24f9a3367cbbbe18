#pragma once

#include "engine/input/input_set.h"

#include <span>

namespace layerscope {

/// The first of a sample's real values that is a picture, as the model got it. Where a plan made it, its normalization
/// is undone; an array is stretched from its lowest value to its highest. Without pixels if none is a picture.
Picture inputPicture(const Tensors& real, std::span<const PicturePlan> plans);

/// The same, but sound is drawn as its waveform. `real` is that sample's.
Picture samplePicture(const InputSet& inputs, std::size_t sample, const Tensors& real);

} // namespace layerscope
