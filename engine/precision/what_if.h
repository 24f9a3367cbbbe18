#pragma once

#include "engine/precision/change.h"
#include "engine/precision/edits.h"
#include "model/graph/layers.h"
#include <set>

namespace layerscope {

/// What the reference tells about the model, and a change is made from.
struct EditBasis {
    /// By tensor: the extremes of the reference's values.
    std::map<int, Interval> ranges;
    /// By node: the weights before quantization, where they are known, and as the model stores them.
    std::map<int, Weights> floatWeights;
    std::map<int, Weights> storedWeights;
};

/// The tensors that must have the storage of `tensor`, because pools, reshapes, concatenations and calls pass their
/// scale on; itself among them, and the one that is computed first at the front.
std::vector<int> tensorsSharingScale(const Edits& edits, const Layers& layers, int tensor);

/// As a converter leaves layers out of quantization: their weights stay float, but an output stays float only if no
/// quantized layer reads it.
void excludeFromQuantization(Edits& edits, const Layers& layers, const EditBasis& basis, const std::set<int>& nodes);

/// Throws unless the model runs every node that they name.
void checkWhatIfs(const Inlining& inlining, const std::vector<WhatIf>& whatIfs);

/// Throws, saying why, if the change cannot be made to one of its layers.
void applyWhatIf(Edits& edits, const Layers& layers, const EditBasis& basis, const WhatIf& whatIf);

} // namespace layerscope
