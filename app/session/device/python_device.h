#pragma once

#include "engine/device/device.h"

#include <chrono>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

namespace layerscope {

struct DeviceChoice {
    /// For messages: "litert on pi@board".
    std::string title;
    std::string python;
    /// Empty for this computer.
    std::string host;
    /// Options of the capture script. They are sent as data, so no shell sees them.
    std::vector<std::string> arguments;
    std::chrono::seconds patience{};
};

/// A runtime that resources/serve.py drives in a Python of its own, which starts when the first model is loaded.
std::unique_ptr<Device> pythonDevice(DeviceChoice choice, std::stop_token stop);

} // namespace layerscope
