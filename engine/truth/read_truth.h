#pragma once

#include "engine/answers/answer.h"
#include "engine/input/input_set.h"

namespace layerscope {

/// The right answers in a file or folder, matched to the inputs. Throws if they are of no use for the task,
/// contradict themselves or match no input. The result refers to neither `task` nor `inputs`.
Truth readTruth(const Path& path, const Task& task, const InputSet& inputs);

} // namespace layerscope
