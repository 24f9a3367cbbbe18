#pragma once

#include "model/tensor/tensor.h"

#include <string>

namespace layerscope {

struct NamedTensor {
    std::string name;
    Tensor value;
};

} // namespace layerscope
