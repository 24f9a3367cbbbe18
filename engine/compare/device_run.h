#pragma once

#include "engine/input/input_set.h"
#include "model/files/trace.h"

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace layerscope {

/// Some nodes of the main graph that a device gets wrong when they are a model of their own.
struct FailingPiece {
    std::vector<int> nodes;
    /// The main node of each of its layers.
    std::vector<int> layers;
    /// Its worst output.
    int tensor = -1;
    double sqnrDb = 0;
    /// The cut-down models that were run to find it.
    int runs = 0;
};

/// What a device made of a model and its inputs.
struct DeviceRun {
    /// The input whose inner tensors were asked for, and those.
    std::size_t input = 0;
    std::shared_ptr<const Trace> trace;
    /// By `keyOf` each input: that trace, or else the outputs alone.
    std::map<std::size_t, std::shared_ptr<const Trace>> traces;
    /// What ran where and for how long, as in a capture's delegation.json.
    std::string record;
    std::optional<FailingPiece> piece;
    std::vector<std::string> notes;

    /// Goes by the values, since names may repeat.
    static std::size_t keyOf(const Sample& sample);
    /// Throws for one that the device was not given.
    const Trace& traceOf(const Sample& sample) const;
};

} // namespace layerscope
