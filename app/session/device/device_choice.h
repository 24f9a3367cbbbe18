#pragma once

#include "app/session/device/python_device.h"
#include "app/session/settings.h"

#include <span>
#include <string_view>

namespace layerscope {

/// The values of `--run-on`. The last may be followed by ":PROVIDER".
std::span<const std::string_view> runtimeNames();

/// What `--run-on` and its options ask for. Throws for a value that is wrong, and starts nothing.
DeviceChoice deviceChoice(const Settings& settings);

} // namespace layerscope
