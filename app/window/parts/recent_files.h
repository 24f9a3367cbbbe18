#pragma once

#include "model/base/files.h"

#include <QStringList>

namespace layerscope {

/// Newest first, and only those that still exist.
QStringList recentFiles();
void addRecentFile(const Path& path);

} // namespace layerscope
