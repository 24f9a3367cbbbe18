#pragma once

#include "engine/precision/calibration.h"
#include "engine/precision/edits.h"
#include "model/base/progress.h"

namespace layerscope {

/// What becomes of the tensors that a model computes.
enum class Activations : std::uint8_t {
    Rounded,
    /// They stay float, and each product rounds its data to 8 bits in the range that it has in that run.
    Dynamic,
    Float,
};

/// The precision at which a float model is simulated.
struct Scheme {
    ElementType type = ElementType::Int8;
    Symmetry symmetry = Symmetry::Asymmetric;
    bool perChannel = true;
    bool truncates = false;
    bool halfAccumulators = false;
    Calibration calibration = Calibration::MinMax;
    Activations activations = Activations::Rounded;
    /// Above 0, the weights of matrix products have a scale for each run of so many inputs, and others stay float.
    std::int64_t blockSize = 0;
};

/// From a value of `--simulate`, such as "int8-power-of-two-per-tensor". Throws, listing what there is.
Scheme parseScheme(std::string_view text);

/// What a float model computes from the inputs.
struct Calibrated {
    /// By computed float tensor: the range that the scheme is to cover.
    std::map<int, Interval> ranges;
    /// Those of the last run.
    Tensors values;
};

Calibrated calibrate(const Edits& floatEdits, const Scheme& scheme, const InputSet& inputs, const Progress& progress);

/// The float model as a converter and a device would treat it. Integer ranges are calibrated on the inputs.
Edits simulate(const Edits& shipped, const Scheme& scheme, const InputSet& inputs, const Progress& progress);

} // namespace layerscope
