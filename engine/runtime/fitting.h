#pragma once

#include "model/graph/model.h"
#include "model/tensor/convert.h"

#include <algorithm>

namespace layerscope {

/// How the format's own quantizing operator rounds halves.
inline Ties tiesOf(const ModelFormat* format)
{
    return format == Format::TfLite ? Ties::AwayFromZero : Ties::ToEven;
}

/// Whether the ranks are the same, and the sizes too wherever `declared` is not open.
inline bool shapeFits(const Shape& shape, const Shape& declared)
{
    return std::ranges::equal(shape, declared, [](auto size, auto wanted) { return wanted < 0 || size == wanted; });
}

} // namespace layerscope
