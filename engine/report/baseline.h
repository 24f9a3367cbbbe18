#pragma once

#include "model/base/json.h"
#include "model/graph/model.h"

#include <string>
#include <vector>

namespace layerscope {

/// What a JSON report says it is.
inline constexpr int reportFormat = 1;
inline constexpr std::string_view reportKind = "layerscope-report";

struct WorseLayer {
    /// In the new report.
    int graph = 0;
    int node = 0;
    std::string op;
    std::string tensor;
    /// "own", or "total" for an output of the model.
    std::string figure;
    double beforeDb = 0;
    double nowDb = 0;

    NodeId nodeId() const { return {graph, node}; }
};

struct UndelegatedNode {
    int graph = 0;
    int node = 0;
    std::string op;
    std::string reason;

    NodeId nodeId() const { return {graph, node}; }
};

/// How a report has fallen behind an earlier one.
struct BaselineChanges {
    double toleranceDb = 0;
    /// How the task's figure fell, as a sentence; empty if it did not.
    std::string worseAnswers;
    /// The largest drop first.
    std::vector<WorseLayer> worse;
    std::vector<UndelegatedNode> undelegated;
    /// What could not be held against the baseline, and why.
    std::vector<std::string> notes;
    /// Why finding nothing worse would prove nothing. Empty if it does.
    std::string unchecked;

    bool isRegression() const { return !worseAnswers.empty() || !worse.empty() || !undelegated.empty(); }
};

struct BaselineRules {
    double toleranceDb = 0;
    /// This run had no input, so its figures say nothing of the model's accuracy.
    bool isOnNoise = false;
    /// The user asked about a delegate, so two reports without figures can still be held against each other.
    bool isAboutDelegation = false;
};

/// Throws unless it is a report that this release reads, and has something to check by these rules.
void checkBaseline(const Json& baseline, const BaselineRules& rules);

/// Layers are matched by their tensor's name where that is unique, and else by number and operator. Throws if the
/// baseline fails `checkBaseline` or has nothing in common with `now`.
BaselineChanges changesSince(const Json& baseline, const Json& now, const BaselineRules& rules);

Json baselineJson(const BaselineChanges& changes);

} // namespace layerscope
