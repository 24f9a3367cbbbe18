#pragma once

#include "model/graph/model.h"

namespace layerscope::onnx {

/// ONNX keeps scales and zero points as inputs of nodes. Where they are constants, this copies them, and the type that
/// they imply, to the tensors that hold the codes. It works on graphs that are not yet connected.
void deriveQuantization(Model& model);

} // namespace layerscope::onnx
