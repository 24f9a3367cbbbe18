#pragma once

#include "engine/delegation/delegation.h"
#include "model/graph/model.h"

#include <optional>
#include <string_view>

namespace layerscope {

/// What a log, a folder or a compiled model says of this model; the kind is told by the content. Throws an error that
/// names the file if it is of no known kind, or is from another model.
Delegation readEvidence(const Model& model, const Path& path);

/// The same from the text of a capture's delegation.json.
Delegation readCaptureRecord(const Model& model, std::string_view text);

/// Whether `readEvidence` knows the kind of this text file or folder, be it from this model or not. It is quick:
/// a large file goes by its extension.
bool isEvidence(const Model& model, const Path& path);

bool isCompiled(const Model& model);
/// Each compiled node as a partition of its own.
Delegation compiledNodesOf(const Model& model);

} // namespace layerscope
