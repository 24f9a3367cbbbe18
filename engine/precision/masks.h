#pragma once

#include "engine/precision/edits.h"

/// An attention mask hides positions from a softmax by adding a huge negative number to their scores.
namespace layerscope {

/// Whether the layer's output only goes to softmaxes, so that it may be a mask or masked scores.
bool mayHoldMask(const Edits& edits, int measured);

/// Among values whose highest is given, those below this are hidden by a mask.
double maskLimit(double highest);

/// What a range must cover: the values that are not hidden, and enough below them to keep the others hidden.
Interval withRoomToHide(const Interval& shown);

} // namespace layerscope
