#pragma once

#include "model/files/output_folder.h"
#include "model/files/trace.h"
#include "model/graph/model.h"

namespace layerscope {

/// An array as the model holds that tensor: codes get its quantization, and widened types are narrowed again.
Tensor inModelTerms(const Tensor& stored, const TensorInfo& info);

/// Reads `trace.json` and the files that it lists; the path may also be that of `trace.json` itself. Codes get the
/// entry's quantization or else the model's, and widened types are narrowed again. Floats recorded for a quantized
/// tensor stay real values. ONNX tensors that the model lacks are passed over, since runtimes add their own.
Trace readTraceFolder(const Path& folder, const Model& model);

/// What becomes of a raw file that is longer than its tensor and has no layout. A comparison can fit a flat one.
enum class LongDumps : bool { Refused, Flat };

Trace readTraceFolder(const Path& folder, const Model& model, LongDumps longDumps);

/// `trace.json` and the files that it lists. Empty if the path is neither such an index nor its folder.
std::vector<Path> filesOfTrace(const Path& folder);

/// Throws if a trace cannot be written there, or not without losing a file.
OutputFolder traceOutput(const Path& folder);

/// Writes a trace a tensor at a time, so that it need not fit in memory. An earlier one in the folder is removed first.
class TraceWriter {
public:
    TraceWriter(const Path& folder, const Model& model);

    void add(const TraceKey& key, const Tensor& tensor);
    /// Writes `trace.json`.
    void finish() const;

private:
    OutputFolder m_folder;
    const Model& m_model;
    std::map<TraceKey, QuantizationPtr> m_written;
};

} // namespace layerscope
