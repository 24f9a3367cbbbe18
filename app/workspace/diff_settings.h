#pragma once

#include "engine/diff/model_diff.h"

namespace layerscope {

/// From the model in a file to one that is open. Both count with the shapes that their files declare.
std::shared_ptr<const ModelDiff> differencesFrom(const Path& earlier, const Model& model, const Progress& progress);

} // namespace layerscope
