#pragma once

#include "model/writing/integer_rules.h"

namespace layerscope::onnx {

extern const IntegerRules integerRules;

} // namespace layerscope::onnx
