#pragma once

#include "engine/precision/edits.h"

#include <string>

namespace layerscope {

/// What may become of a product's weights, if the file is to stay the same build.
struct WeightRules {
    /// Why they cannot be rewritten, such as "its weights are sparse". Empty if they can.
    std::string fixedBecause;
    bool isPerChannel = false;
    bool mayBePerChannel = false;
    /// It has a bias that can be rewritten, or can be given one.
    bool takesBias = false;
    ElementType type = ElementType::Unknown;
    /// Otherwise the codes have a zero point that is fitted to the values.
    bool isSymmetric = true;
    int channelAxis = 0;
    bool hasPowersOfTwo = false;
    bool hasSevenBits = false;
    /// The stored codes use the eighth bit, and so saturate in the arithmetic that was asked for.
    bool saturates = false;
};

/// For any node of the main graph. They go by the file, whatever has been edited.
WeightRules weightRules(const Edits& edits, int node);

/// Real weights as codes that keep to the rules, for `Edits::setWeights`.
Tensor weightCodes(const Tensor& real, const WeightRules& rules, bool perChannel);

} // namespace layerscope
