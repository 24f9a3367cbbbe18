#pragma once

#include "engine/answers/task.h"

#include <functional>

namespace layerscope {

/// In shares of the input's width and height.
struct Area {
    float left = 0;
    float top = 0;
    float right = 1;
    float bottom = 1;

    float width() const { return right - left; }
    float height() const { return bottom - top; }
};

struct Box {
    Area area;
    int label = 0;
    float score = 1;
    /// Among right answers: a crowd, in which a detection counts neither for nor against.
    bool isCrowd = false;
};

/// A box with a lower score is not an answer. It is the usual default of applications.
inline constexpr float leastBoxScore = 0.25F;
/// In a right mask, a pixel that is not scored.
inline constexpr std::int32_t unscoredPixel = -1;

/// What a model says about one input. Each task fills in its own members.
struct Answer {
    /// False if the run did not give the task's tensors.
    bool isKnown = false;
    /// Float32, rows × classes. A language model has a row for each token of its text, about the token that follows.
    Tensor probabilities;
    /// The highest score first.
    std::vector<Box> boxes;
    /// Int32, height × width: each pixel's class. Beside it, from 0 to 1, its lead over the next class, if known.
    Tensor mask;
    Tensor leads;
    /// Float32: an embedding, the ids of a text, or the outputs one after another.
    Tensor values;
};

/// Of a float32 tensor, along its last axis.
std::span<const float> rowOf(const Tensor& rows, std::int64_t row);
/// The first of the highest.
std::int64_t bestOf(std::span<const float> row);

/// `values` are by tensor.
Answer readAnswer(const Task& task, const Tensors& values);

/// What the user's labels say about one input.
struct RightAnswer {
    int label = noIndex;
    std::vector<Box> boxes;
    /// A mask of any size, or the float32 targets.
    Tensor values;
    /// Where the whole picture lies in the model's input.
    Area frame;
};

struct Truth {
    /// Nothing for an input without a label. Any thread may call it; it throws for a file that cannot be used.
    std::function<std::optional<RightAnswer>(std::size_t input)> of;
    /// What was assumed, and which inputs and classes could not be matched.
    std::vector<std::string> notes;
};

} // namespace layerscope
