#pragma once

#include "engine/precision/edits.h"

#include <string>
#include <vector>

namespace layerscope {

/// Computed tensors of the main graph that must keep one range. Signed and unsigned codes may be among them.
struct ScaleGroup {
    /// The one that is computed first is at the front.
    std::vector<int> tensors;
    /// Why the range cannot change, such as "#30 SOFTMAX has a fixed range". Empty if it can.
    std::string pinnedBecause;
    /// The values of the constants that share the range, such as what a pad fills with.
    Interval constants;
    /// Models that have only symmetric ranges keep to them.
    Symmetry symmetry = Symmetry::Asymmetric;
};

/// Every computed tensor of the main graph that the file holds in codes with one scale is in exactly one of these.
/// They go by the file, whatever has been edited, and are in the order in which they are computed.
std::vector<ScaleGroup> scaleGroups(const Edits& edits);

/// Gives the group's tensors, in the types that the file has, steps that cover the range and the group's constants.
/// The range is first cut to any activation that the old one stood in for; see `Edits::activations`.
void setRange(Edits& edits, const ScaleGroup& group, const Interval& range);

} // namespace layerscope
