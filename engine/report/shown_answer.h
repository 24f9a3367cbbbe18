#pragma once

#include "engine/answers/answer.h"
#include "engine/input/input_set.h"

#include <optional>
#include <string>
#include <vector>

namespace layerscope {

struct Comparison;

/// One input, and what each side says about it.
struct ShownAnswer {
    std::size_t input = 0;
    /// Without pixels if the input is no picture.
    Picture picture;
    /// "this model" or "device"
    std::string subject;
    Answer model;
    /// Not known if the model was compared with nothing.
    Answer reference;
    std::optional<RightAnswer> right;
};

/// Of the comparison's shown input, which is read again.
ShownAnswer shownAnswer(const Model& model, const Comparison& comparison, const InputSet& inputs);

/// What was assumed about the right answers, and which inputs and classes could not be matched.
std::vector<std::string> labelNotesOf(const Comparison& comparison);

} // namespace layerscope
