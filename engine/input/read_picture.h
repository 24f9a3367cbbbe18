#pragma once

#include "engine/input/preprocess.h"

namespace layerscope {

/// Decodes a picture of any plain format, whatever its name says, and drops its alpha. Throws, naming the file, for
/// one that is damaged. Any thread may call these.
Picture readPicture(const Path& file, bool turnsUpright = true);

/// Throws what `readPicture` would, but sooner: a file that has been read is not read again until it changes.
void checkPicture(const Path& file);

} // namespace layerscope
