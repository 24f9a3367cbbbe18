#pragma once

#include "model/base/files.h"

#include <memory>
#include <vector>

namespace layerscope {

class ModelFile;

/// The files beside a model that hold its weights. Empty for a file that is no ONNX model.
std::vector<Path> externalDataFiles(const std::shared_ptr<const ModelFile>& model);

/// Where one of those is. Refuses a location that leads out of the model's folder, but for the layout of a download
/// cache: there the model is a link, and its data may be a link into the folder that holds the real model.
Path externalDataPath(const Path& model, const std::string& location);

} // namespace layerscope
