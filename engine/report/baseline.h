#pragma once

#include "model/base/json.h"

#include <string>
#include <vector>

namespace layerscope {

/// What a JSON report says it is.
inline constexpr int reportFormat = 1;
inline constexpr std::string_view reportKind = "layerscope-report";

struct WorseLayer {
    /// In the new report.
    int node = 0;
    std::string op;
    std::string tensor;
    /// "own", or "total" for an output of the model.
    std::string figure;
    double beforeDb = 0;
    double nowDb = 0;
};

struct UndelegatedNode {
    int node = 0;
    std::string op;
    std::string reason;
};

/// How a report has fallen behind an earlier one.
struct BaselineChanges {
    double toleranceDb = 0;
    /// The largest drop first.
    std::vector<WorseLayer> worse;
    std::vector<UndelegatedNode> undelegated;
    /// What could not be held against the baseline, and why.
    std::vector<std::string> notes;

    bool isRegression() const { return !worse.empty() || !undelegated.empty(); }
};

/// Layers are matched by their tensor's name where that is unique, and else by index and operator. Throws if the
/// baseline is no report, is of a newer format, or has nothing in common with `now`.
BaselineChanges changesSince(const Json& baseline, const Json& now, double toleranceDb);

Json baselineJson(const BaselineChanges& changes);

} // namespace layerscope
