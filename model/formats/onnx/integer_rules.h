#pragma once

#include "model/graph/integer_rules.h"

namespace layerscope::onnx {

extern const IntegerRules integerRules;

} // namespace layerscope::onnx
