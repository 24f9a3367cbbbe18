#pragma once

#include "engine/diagnose/measurements.h"
#include "engine/diagnose/trial_set.h"

/// What a float twin tells of a model that its own file does not.
namespace layerscope {

/// The measured model, with the activations that its ranges stand in for as the twin has them. A range that was
/// calibrated on the wrong values hides a Relu6, or suggests a Relu where there is none.
Edits withTwinsActivations(const Measurements& measurements);

/// The weights before quantization, by node. None if the model comes no nearer to the twin with them, as when the twin
/// is of another training run.
std::map<int, Weights> originalWeights(const Measurements& measurements, const Edits& shipped, const TrialSet& trials);

} // namespace layerscope
