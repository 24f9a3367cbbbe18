#pragma once

#include "app/session/settings.h"
#include "engine/tensors/device_buffer.h"

namespace layerscope {

/// The layout that `--own-layout` gives this tensor, if any. Its type, shape and scale are those of one of `offered`.
std::optional<DeviceBuffer> ownBufferOf(const Settings& settings, TensorId id, std::span<const DeviceBuffer> offered);

/// The values of that option, with this layout for the tensor.
Settings::Values withOwnLayout(const Settings& settings, TensorId id, BufferLayout layout);

} // namespace layerscope
