#pragma once

#include "engine/answers/answer.h"

namespace layerscope {

std::optional<Task> recognizeBoxes(const TaskClues& clues, bool isGiven);

/// The finished boxes: candidates that overlap a better one of their class are suppressed.
Answer readBoxes(const Task& task, const Tensors& reals);

/// The area that both cover, over what either does. Against a crowd, it is over the area of `box` alone.
double overlapOf(const Area& box, const Area& other, bool otherIsCrowd = false);

} // namespace layerscope
