#pragma once

#include "model/tensor/tensor.h"

#include <compare>
#include <cstdint>
#include <map>
#include <vector>

namespace layerscope {

struct TraceKey {
    int graph = 0;
    int tensor = 0;
    /// One number for each enclosing loop, outermost first.
    std::vector<std::int64_t> iteration;
    /// Counts the inputs fed to a streaming model.
    int invocation = 0;

    auto operator<=>(const TraceKey&) const = default;
};

/// Tensor values of one model, wherever they came from. It may have any subset of them.
struct Trace {
    std::map<TraceKey, Tensor> tensors;

    /// No value if the trace lacks it.
    Tensor find(const TraceKey& key) const
    {
        const auto found = tensors.find(key);
        return found == tensors.end() ? Tensor() : found->second;
    }

    /// In the main graph.
    Tensor find(int tensor) const { return find({.tensor = tensor}); }
};

} // namespace layerscope
