#pragma once

#include "model/files/trace.h"
#include "model/graph/model.h"

namespace layerscope {

struct DeviceDump {
    Trace trace;
    /// What was assumed or passed over.
    std::vector<std::string> notes;
};

/// A quick look for a trace folder, or one of TIDL's trace files.
bool isCertainlyDeviceDump(const Path& path);
/// For an .npz, or a folder of .npy or raw files, which might be inputs just as well.
bool mayBeDeviceDump(const Path& path);

/// Reads any of them. Arrays and files are matched to the main graph's tensors by name, or else by an index such as
/// "t22". TIDL's files go by the artifacts in `tidlArtifacts`, or by those among the files themselves.
/// Throws if nothing matches.
DeviceDump readDeviceDump(const Path& path, const Model& model, const Path& tidlArtifacts = {});

} // namespace layerscope
