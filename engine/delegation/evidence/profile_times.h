#pragma once

#include "engine/delegation/evidence/record.h"
#include "engine/delegation/node_times.h"

#include <memory>
#include <optional>
#include <string_view>

namespace layerscope::evidence {

/// From a capture, ONNX Runtime's profile or benchmark_model's. Null for any other text.
std::shared_ptr<const NodeTimes> readNodeTimes(const Model& model, std::string_view bytes);

/// A capture of a runtime that does not say what ran where. It may still have times.
std::optional<Delegation> readUnplacedCapture(const Model& model, std::string_view bytes);

/// benchmark_model lists the nodes that ran on the CPU, and a delegate's kernels in place of the others.
std::optional<Delegation> readOperatorProfile(const Model& model, const Lines& lines);

} // namespace layerscope::evidence
