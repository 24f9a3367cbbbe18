#pragma once

#include "model/graph/model.h"

#include <map>
#include <string>
#include <vector>

namespace layerscope {

/// How long each node takes on a device, in one run of the model.
struct NodeTimes {
    /// It follows "measured" or "estimated": "by benchmark_model".
    std::string source;
    /// False for a compiler's estimate.
    bool isMeasured = true;
    std::map<NodeId, double> milliseconds;
    /// What belongs to no one node, by the kernel's name: a delegate's partitions, and what the runtime added.
    std::map<std::string, double> otherKernels;

    /// "measured by benchmark_model"
    std::string label() const { return (isMeasured ? "measured " : "estimated ") + source; }
};

/// "12 µs", "2.5 ms"
std::string millisecondsText(double milliseconds);

/// A heading with the sum of all, then the slowest few with their shares.
std::vector<std::vector<std::string>> slowestTable(const Model& model, const NodeTimes& times);

} // namespace layerscope
