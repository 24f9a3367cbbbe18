#pragma once

#include "model/base/files.h"

#include <string>

namespace layerscope {

/// Where a file of weights is that a model names. Refuses a location that leads out of the model's folder, but for the
/// layout of a download cache: there the model is a link, and its data may be a link into the folder that holds the
/// real model.
Path externalDataPath(const Path& model, const std::string& location);

} // namespace layerscope
