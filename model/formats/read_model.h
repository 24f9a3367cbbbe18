#pragma once

#include "model/graph/model.h"
#include "model/tensor/named_tensor.h"

namespace layerscope {

/// Tells the formats apart by content. Weights are decoded when they are first used.
/// Throws an error that names the file and the cause.
Model readModel(const Path& path);
Model readModel(const std::shared_ptr<const ModelFile>& file);

/// By its first bytes, or else by its extension, so that a damaged model is still reported as one. Never throws.
bool looksLikeModel(const Path& path);

/// The files beside a model that hold its weights. Empty for a file that is no model.
std::vector<Path> weightFilesOf(const std::shared_ptr<const ModelFile>& file);

/// A .pb file of one tensor, as ONNX's test data sets have them. It can feed a model of any format.
NamedTensor parseTensorMessage(std::string_view bytes);

} // namespace layerscope
