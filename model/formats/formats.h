#pragma once

#include "model/graph/model_format.h"

namespace layerscope {

/// Every format that is read. A program or a test may add its own before it opens a model.
std::vector<const ModelFormat*>& modelFormats();

} // namespace layerscope
