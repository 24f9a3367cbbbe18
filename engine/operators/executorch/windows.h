#pragma once

#include "engine/operators/shared/sliding.h"

namespace layerscope::pte {

/// Portable operators have their channels first, and XNNPACK's last.
Channels channelOrderOf(const NodeView& node);

/// From the node's facts.
Window windowOf(const NodeView& node, const Shape& image);

} // namespace layerscope::pte
