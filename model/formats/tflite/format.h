#pragma once

#include "model/graph/model_format.h"

namespace layerscope {

extern const ModelFormat tfLiteFormat;

} // namespace layerscope
