#pragma once

#include "engine/diagnose/mistakes/mistake.h"
#include "engine/tensors/error_sums.h"

#include <optional>
#include <vector>

namespace layerscope {

/// A tensor that the device has otherwise than the engine makes it from the device's earlier ones.
struct Discrepancy {
    int tensor = noIndex;
    /// Those in between, in execution order.
    std::vector<int> nodes;
    /// The main nodes of their layers.
    std::vector<int> layers;
    /// By tensor: what they read and what they give.
    Tensors values;
    /// Both are float32, of one shape.
    Tensor expected;
    Tensor device;
    /// Of the codes behind the values; 0 if there are none.
    double step = 0;
    /// The error that a correct kernel may have, where there are steps.
    double tolerance = 0;

    bool isOfOneLayer() const { return layers.size() <= 1; }
};

/// A cause that gives the device's values.
struct Reproduction {
    DeviceCause cause;
    /// The nodes that are to blame. Empty if it lies in how the tensor was read.
    std::vector<int> nodes;
    /// What it leaves unexplained.
    ErrorSums rest;
    /// For a tensor that was misread: the real values that the device went on with.
    Tensor mended;
};

/// The rest, if a guess explains the device's values beyond chance. All three are float32, and may be of only some
/// elements: `expected` is what there would be without the guess.
std::optional<ErrorSums> restIfExplained(const Discrepancy& discrepancy, const Tensor& expected, const Tensor& guessed,
                                         const Tensor& device);

} // namespace layerscope
