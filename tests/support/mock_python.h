#pragma once

#include "model/base/files.h"
#include "model/graph/model.h"
#include "model/tensor/tensor.h"

#include <string>

namespace layerscope::test {

/// An executable shell script.
Path writeScript(const Path& path, const std::string& commands);

/// A stand-in for `--python` that answers one run of the model as a correct runtime would, with 2 ms for node 5 and
/// 1 ms for node 1. Each start adds a line to "starts" in the folder.
Path writeMockPython(const Path& folder, const ModelPtr& model, const Tensors& inputs);

} // namespace layerscope::test
