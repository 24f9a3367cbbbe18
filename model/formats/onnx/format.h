#pragma once

#include "model/graph/model_format.h"

namespace layerscope {

extern const ModelFormat onnxFormat;

} // namespace layerscope
