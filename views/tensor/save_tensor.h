#pragma once

#include "engine/tensors/device_buffer.h"
#include "engine/tensors/tensor_summary.h"

#include <stop_token>

namespace layerscope {

/// By the file's ending: .npy, .csv (a row for each run of the last axis), .png (RGB, or a sheet of all channels), and
/// for any other the raw bytes of `buffer`. With `real`, .npy and .csv hold real values instead of stored ones.
/// Once stopped, it writes no file.
void saveTensor(const Path& path, const TensorSummary& summary, const DeviceBuffer& buffer, bool real,
                const std::stop_token& stop = {});

} // namespace layerscope
