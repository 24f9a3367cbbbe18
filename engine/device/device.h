#pragma once

#include "model/files/trace.h"
#include "model/graph/model.h"

#include <string>

namespace layerscope {

/// A runtime outside this program. Any call may throw, and after that only `load` may follow.
class Device {
public:
    Device() = default;
    virtual ~Device() = default;
    Device(const Device&) = delete;
    Device& operator=(const Device&) = delete;

    /// The model's file, with fresh state. `record` may be asked for only if `isRecorded`.
    virtual void load(const ModelPtr& model, bool isRecorded) = 0;
    /// The outputs of a run as an application would make it.
    virtual Trace run(const Tensors& inputs) = 0;

    /// These three are about the last run. The first is the text of a capture's delegation.json.
    virtual std::string record() = 0;
    /// From another run, in which the runtime may fuse less. It may lack those that are inside a delegate.
    virtual Trace everyTensor() = 0;
    virtual double milliseconds() = 0;
};

} // namespace layerscope
