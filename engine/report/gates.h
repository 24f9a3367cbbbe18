#pragma once

#include "engine/compare/comparison.h"

namespace layerscope {

struct InputSet;

/// What a comparison must reach, for a script that acts on the exit status.
struct Gates {
    std::optional<double> leastDb;
    std::optional<Severity> failOn;
    /// A share of the right answers.
    std::optional<double> mostLoss;

    bool any() const { return leastDb || failOn || mostLoss; }
    std::string_view option() const { return failOn ? "--fail-on" : (leastDb ? "--fail-below" : "--fail-loss"); }
};

/// Why no gate can be passed with these inputs, whatever is measured; empty if one can. A trace may bring its own.
std::string whyUncheckable(const Model& model, const InputSet& inputs, bool hasTrace);
/// The same of a finished comparison.
std::string whyUncheckable(const Model& model, const Comparison& comparison);

/// A line for each gate that failed. Throws, saying why, if one could not be checked.
std::vector<std::string> failedGates(const Gates& gates, const Model& model, const Comparison& comparison);

} // namespace layerscope
