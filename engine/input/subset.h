#pragma once

#include "engine/input/input_set.h"

#include <span>

namespace layerscope {

/// At most `most` indices below `count`, at even distances.
std::vector<std::size_t> evenlySpread(std::size_t count, std::size_t most);

/// These samples, in this order. It names no unreadable files.
InputSet subsetOf(const InputSet& inputs, std::span<const std::size_t> indices);

} // namespace layerscope
