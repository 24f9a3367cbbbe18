#pragma once

#include "model/files/device_dump.h"

#include <span>

namespace layerscope {

/// By its name, such as tidl_trace0072_00001_00256_00010x00014.y or the same with _float.bin.
bool isTidlTraceFile(const Path& file);

/// The layers that TIDL wrote at debug level 3 or above, in the model's layout. Codes get their scale from the float
/// file beside them, from the artifacts, or from the model, in that order.
DeviceDump readTidlTrace(std::span<const Path> files, const Model& model, const Path& artifacts);

} // namespace layerscope
