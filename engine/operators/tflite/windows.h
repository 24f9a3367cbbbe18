#pragma once

#include "engine/operators/shared/sliding.h"

namespace layerscope::tfl {

bool padsToSameSize(const NodeView& node);
/// With the node's strides and dilations, and no padding yet.
Window axesOf(const NodeView& node, const Shape& image, const Shape& kernel);
Window windowOf(const NodeView& node, const Shape& image, const Shape& kernel);

} // namespace layerscope::tfl
