#pragma once

#include "engine/compare/device_run.h"
#include "engine/device/device.h"
#include "engine/runtime/executor.h"
#include "model/base/progress.h"

namespace layerscope {

struct DeviceRunRequest {
    ModelPtr model;
    /// The input to trace.
    std::size_t input = 0;
    ExecutionOptions execution;
    /// Where the runtime has no profile, each layer is timed as a model of its own.
    bool timesLayers = false;
};

/// Runs every input, and traces one. If the outputs are wrong and the trace cannot show where, it searches by halving.
/// Throws if the device fails on the model itself.
DeviceRun runOnDevice(Device& device, const DeviceRunRequest& request, const InputSet& inputs,
                      const Progress& progress = {});

} // namespace layerscope
