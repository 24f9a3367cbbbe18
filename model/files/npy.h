#pragma once

#include "model/base/files.h"
#include "model/tensor/named_tensor.h"

#include <string>
#include <string_view>

namespace layerscope {

/// Any version, byte order and element order of NumPy's format, for booleans and numbers. The package ml_dtypes saves
/// its types without their names: two such bytes are bfloat16, and one is `expected` if that is a float8 type.
Tensor parseNpy(std::string_view bytes, ElementType expected = ElementType::Unknown);
Tensor readNpy(const Path& path);
/// Every array of numbers in an .npz file, in its order, under the names that `numpy.load` gives them.
std::vector<NamedTensor> readNpz(const Path& path);

/// The type itself if NumPy has it; else float32 for a float, and the next wider type for an integer.
ElementType npyTypeFor(ElementType type);

/// The stored numbers, as `npyTypeFor` their type. Quantization is not kept.
std::string npyBytes(const Tensor& tensor);
void writeNpy(const Path& path, const Tensor& tensor);

} // namespace layerscope
