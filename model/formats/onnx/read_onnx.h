#pragma once

#include "model/graph/model.h"
#include "model/graph/model_file.h"
#include "model/tensor/named_tensor.h"

namespace layerscope {

/// The graphs, not yet connected. Use `readModel`.
Model readOnnx(const ModelFilePtr& file);

/// One TensorProto.
NamedTensor parseOnnxTensor(std::string_view bytes);

/// For the numbers in attributes such as `to` and `output_dtype`. Unknown for one that is newer than Layerscope.
ElementType elementTypeOfOnnx(std::int64_t dataType);
int onnxDataTypeOf(ElementType type);

} // namespace layerscope
