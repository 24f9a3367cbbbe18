#pragma once

#include "engine/input/picture_place.h"

namespace layerscope {

/// Decodes a picture of any plain format, whatever its name says, and drops its alpha. Throws, naming the file, for
/// one that is damaged. Any thread may call these.
Picture readPicture(const Path& file, bool turnsUpright = true);

/// The size that `readPicture` would give, from the file's header.
PictureSize readPictureSize(const Path& file, bool turnsUpright);

/// Int32, height × width: a picture's grey values, or the indices of a coloured palette. Throws for any other.
Tensor readMaskPicture(const Path& file);

/// Throws what `readPicture` would, but sooner: a file that has been read is not read again until it changes.
void checkPicture(const Path& file);

} // namespace layerscope
