#pragma once

#include "model/tensor/tensor.h"

#include <string>
#include <string_view>

namespace layerscope {

/// Files pack elements narrower than a byte, the first in the low bits, and do not pad rows.
std::int64_t packedSizeOf(const TensorSpec& spec);

/// Throws unless `size` is the number of bytes that a file needs for `spec`.
void requirePackedSize(const TensorSpec& spec, std::int64_t size);

Tensor fromPackedBytes(TensorSpec spec, std::string_view bytes);
std::string packedBytes(const Tensor& tensor);

} // namespace layerscope
