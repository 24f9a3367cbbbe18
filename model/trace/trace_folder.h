#pragma once

#include "model/graph/model.h"
#include "model/trace/trace.h"

namespace layerscope {

/// Reads `trace.json` and the files that it lists; the path may also be that of `trace.json` itself. Codes get the
/// entry's quantization or else the model's, and widened types are narrowed again. Floats recorded for a quantized
/// tensor stay real values. ONNX tensors that the model lacks are passed over, since runtimes add their own.
Trace readTraceFolder(const Path& folder, const Model& model);

/// Makes the folder if need be.
void writeTraceFolder(const Path& folder, const Model& model, const Trace& trace);

} // namespace layerscope
