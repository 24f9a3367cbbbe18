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
};

struct Tables {
    /// The stem of the model's file, if it is given.
    std::string network;
    /// Without its layers.
    CompilerEstimates totals;
    std::vector<Row> rows;
};

bool startsSummary(std::string_view text);
bool startsLayerTable(std::string_view text);

/// Adds what a summary CSV, a per-layer CSV or a log says. Throws, with the line, for a row that does not fit its
/// heading. Other text adds nothing.
void addTables(std::string_view bytes, Tables& tables);

/// For each row, its node; `noIndex` where that cannot be told. Throws if the rows are of another model.
std::vector<NodeId> nodesOfRows(const Model& model, const std::vector<Row>& rows);

} // namespace layerscope::vela
