#pragma once

#include "engine/answers/answer.h"

namespace layerscope {

std::optional<Task> recognizeBoxes(const TaskClues& clues, bool isGiven);

/// The finished boxes: candidates that overlap a better one of their class are suppressed.
Answer readBoxes(const Task& task, const Tensors& reals);

/// From this overlap on, two boxes of one class are the same answer.
inline constexpr double matchingOverlap = 0.5;

/// The area that both cover, over what either does. Against a crowd, it is over the area of `box` alone.
double overlapOf(const Area& box, const Area& other, bool otherIsCrowd = false);

} // namespace layerscope
