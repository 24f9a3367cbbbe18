#pragma once

#include "model/graph/model.h"

namespace layerscope {

enum class Change : std::uint8_t { Recalibrate, Requantize, PerChannel, Int16, Float };

/// One change to some layers, written "recalibrate:input,5", "float:91,108" or, in subgraph 2, "float:2:7".
struct WhatIf {
    Change change = Change::Float;
    std::vector<NodeId> nodes;
    /// The quantization of the model's own inputs changes too.
    bool ofInputs = false;

    std::string text() const;
    bool operator==(const WhatIf&) const = default;
};

/// Throws, listing the changes that there are.
WhatIf parseWhatIf(std::string_view text);

/// "Recalibrate", for menus.
std::string_view titleOf(Change change);

/// "#5, #8"
std::string nodesText(const std::vector<NodeId>& nodes);

/// Values of `--try` in a sentence: “Recalibrate” on #5, #8.
std::string wordsFor(const std::vector<std::string>& whatIfs);

} // namespace layerscope
