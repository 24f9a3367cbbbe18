#pragma once

#include "engine/audio/audio_plan.h"

#include <span>

/// A front end gives the values of all whole frames, one frame after another: as real values in float32, or as
/// integers that the input takes as they are.
namespace layerscope {

/// The samples themselves. An integer input without a scale gets them over its whole range.
Tensor samplesFor(const TensorInfo& input, std::span<const float> samples);

/// Log-mel or MFCC features, as TensorFlow computes them.
Tensor melFeatures(const AudioPlan& plan, std::span<const float> samples);

/// What the preprocessor of TFLite Micro's speech example gives, to the bit.
Tensor microFeatures(const AudioPlan& plan, const TensorInfo& input, std::span<const float> samples);

/// By the plan's front end.
Tensor featuresOf(const AudioPlan& plan, const TensorInfo& input, std::span<const float> samples);

inline std::int64_t wholeFramesIn(const AudioPlan& plan, std::int64_t samples)
{
    return samples < plan.frameLength ? 0 : (samples - plan.frameLength) / plan.frameStep + 1;
}

} // namespace layerscope
