#pragma once

#include "engine/diagnose/float_cost.h"
#include "engine/precision/what_if.h"
#include "model/base/progress.h"

namespace layerscope {

struct Measurements;

struct MixedPrecisionGoal {
    double targetDb = 30;
    /// `Int16` or `Float`.
    Change raise = Change::Int16;
};

/// As the float model has them, if there is one: that is the file that a converter is given.
struct LayerNames {
    std::string node;
    std::string tensor;
};

struct RaisedLayer {
    NodeId node;
    LayerNames names;
    /// What reads its output, up to and with the next layers that compute.
    std::vector<LayerNames> readers;
    /// "#5 CONV_2D"
    std::string label;
};

/// What comes of a converter's list of layers to leave in float. It has the raised layers and their readers, since a
/// reader that stays quantized would round their outputs again.
struct FloatLayers {
    std::vector<NodeId> nodes;
    double afterDb = 0;
    /// Of the model's multiply-adds, if they are known.
    std::optional<double> macsShare;
    std::int64_t addedBytes = 0;
    std::vector<TargetCost> targets;
};

struct MixedPrecision {
    MixedPrecisionGoal goal;
    /// In execution order. If the target cannot be reached, those that come closest.
    std::vector<RaisedLayer> layers;
    /// `Comparison::outputDb` on every input that could be used.
    double beforeDb = 0;
    double afterDb = 0;
    std::size_t inputsTried = 0;
    /// Of the model whose names the layers have.
    const ModelFormat* format = nullptr;
    /// A converter's option gives either 16 bits or float, whichever the search was for.
    double in16BitsDb = 0;
    FloatLayers inFloat;

    bool reachesTarget() const { return afterDb >= goal.targetDb; }
    WhatIf whatIf() const;
};

MixedPrecision chooseLayersToRaise(const Measurements& measurements, const MixedPrecisionGoal& goal,
                                   const Progress& progress);

/// What was found, in a sentence or two.
std::string summaryOf(const MixedPrecision& choice);

} // namespace layerscope
