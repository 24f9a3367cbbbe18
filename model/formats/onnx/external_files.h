#pragma once

#include "model/base/files.h"

#include <set>

namespace layerscope {

/// The files beside a model that hold its weights, as paths from its folder. Empty for a file that is no ONNX model.
std::set<std::string> externalDataOf(const Path& model);

} // namespace layerscope
