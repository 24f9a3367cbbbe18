#pragma once

#include "app/session/settings.h"
#include "model/files/raw_dump.h"
#include "model/tidl/tidl_artifacts.h"

#include <memory>

namespace layerscope {

/// `shape` is in `shapeOrder`, and so is the buffer unless `--order` says otherwise.
RawFormat rawFormatOf(const Settings& settings, ElementType type, const Shape& shape, AxisOrder shapeOrder);

/// What `--artifacts` names, or else `--evidence` if that is TIDL's. Empty if neither.
Path artifactsPath(const Settings& settings);
/// Null for an empty path. Reads files.
std::shared_ptr<const TidlArtifacts> loadArtifacts(const Path& path);

} // namespace layerscope
