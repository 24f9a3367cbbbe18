#pragma once

#include "engine/delegation/estimates/compiler_estimates.h"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace layerscope::vela {

/// One of the operations that Vela made of the model's nodes.
struct Row {
    /// The operator that it came from, in Vela's spelling.
    std::string op;
    /// Of its output, which may be a tensor of Vela's own.
    std::string name;
    /// Not known in the tables of Vela's older core, which list only what the NPU runs.
    std::optional<bool> isOnCpu;
    LayerEstimate cost;
    /// Of all cycles.
    double percent = 0;
};

struct Tables {
    /// The stem of the model's file, if it is given.
    std::string network;
    /// Without its layers.
    CompilerEstimates totals;
    std::vector<Row> rows;
};

/// Whether it is the start of a summary CSV or a per-layer CSV.
bool startsSheet(std::string_view bytes);

/// Adds what a summary CSV, a per-layer CSV or a log says. Throws, with the line, for a row that does not fit its
/// heading. Other text adds nothing.
void addTables(std::string_view bytes, Tables& tables);

/// A table may be cut off, and of a model with subgraphs Vela may list only one.
bool areAllRows(const std::vector<Row>& rows);

/// For each row, its node; `noIndex` where that cannot be told. Throws if the rows are of another model.
std::vector<NodeId> nodesOfRows(const Model& model, const std::vector<Row>& rows);

} // namespace layerscope::vela
