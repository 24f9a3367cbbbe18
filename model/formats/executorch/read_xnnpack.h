#pragma once

#include "model/formats/executorch/flat_program.h"
#include "model/graph/model.h"

namespace layerscope::pte {

/// A tensor of a payload that is one of the delegate call's arguments.
struct PayloadArgument {
    int tensor = noIndex;
    std::size_t position = 0;
    bool isOutput = false;
};

struct Payload {
    /// Without nodes if the payload is not read.
    Graph graph;
    std::vector<PayloadArgument> arguments;
    /// What in it is newer, or older, than Layerscope knows.
    std::string whyNotRead;
};

/// The tensors' names start with `prefix`. Throws if the payload is damaged.
Payload readXnnpack(FlatProgram& program, const StoredBytes& bytes, const std::string& prefix);

} // namespace layerscope::pte
