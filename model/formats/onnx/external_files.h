#pragma once

#include "model/base/files.h"

#include <memory>
#include <vector>

namespace layerscope {

class ModelFile;

/// The files beside a model that hold its weights. Empty for a file that is no ONNX model.
std::vector<Path> externalDataFiles(const std::shared_ptr<const ModelFile>& model);

} // namespace layerscope
