#pragma once

#include "engine/compare/device_run.h"
#include "engine/compare/finding.h"
#include "engine/device/pieces.h"
#include "model/base/progress.h"

#include <optional>
#include <string>

namespace layerscope {

struct Halving {
    std::optional<FailingPiece> piece;
    /// The device's values at the cuts on the way to the piece, and the piece's own inputs and outputs.
    Trace values;
    /// Why some piece could not be tried; empty if all could.
    std::string obstacle;
};

/// Runs ever smaller parts of the model on the device, each on what the device made of the part before it, until it
/// has the first and smallest one that still fails.
Halving findFailingPiece(Device& device, Pieces& pieces, const Progress& progress);

/// Whether a runtime might fuse as many layers. Over more, small differences may simply have added up.
bool isShort(const FailingPiece& piece);

/// Tells of the piece: in the finding that blames one of its layers, or else in one of its own.
void reportPiece(Findings& findings, const FailingPiece& piece, const Graph& graph);

} // namespace layerscope
