#include "app/workspace/diff_settings.h"

#include "app/session/open_model.h"
#include "engine/runtime/shape_inference.h"
#include "model/formats/read_model.h"

#include <algorithm>

namespace layerscope {

std::shared_ptr<const ModelDiff> differencesFrom(const Path& earlier, const Model& model, const Progress& progress)
{
    Model before = readModel(earlier);
    inferShapes(before);
    if (std::ranges::none_of(model.graphs, hasOpenInput))
        return std::make_shared<const ModelDiff>(diffModels(before, model, progress));
    // Options and inputs have filled in its open sizes, which would all show as changes.
    Model declared = readModel(model.file);
    inferShapes(declared);
    return std::make_shared<const ModelDiff>(diffModels(before, declared, progress));
}

} // namespace layerscope
