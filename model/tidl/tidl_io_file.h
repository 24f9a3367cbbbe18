#pragma once

#include "model/tidl/tidl_artifacts.h"

namespace layerscope {

/// The inputs, then the outputs, of a `*_tidl_io_1.bin`. Throws for a size that no known release writes.
std::vector<TidlBuffer> decodeTidlIoFile(std::string_view bytes);

} // namespace layerscope
