#pragma once

#include "engine/answers/answer.h"
#include "engine/answers/task_figures.h"
#include "engine/tensors/error_sums.h"

#include <map>

namespace layerscope {

/// One input with a class as its label.
struct LabelledClass {
    std::int64_t right = 0;
    std::int64_t said = 0;
    bool isInTopFive = false;
};

/// One detection, held against the right boxes at each of COCO's ten overlaps, a bit for each.
struct MatchedBox {
    std::size_t input = 0;
    float score = 0;
    std::uint16_t isMatched = 0;
    std::uint16_t isIgnored = 0;
};

struct PixelCounts {
    std::int64_t inBoth = 0;
    std::int64_t inEither = 0;
};

/// What one side scored against the labels.
struct SideTally {
    /// By input.
    std::map<std::size_t, LabelledClass> classes;
    /// By class.
    std::map<int, std::vector<MatchedBox>> boxes;
    std::map<int, PixelCounts> pixels;
    ErrorSums targets;
    /// The negative logarithm of the probability given to each token of a text, summed.
    double surprise = 0;
};

/// Answers are judged one at a time, and leave only a few numbers each.
struct AnswerTally {
    std::vector<InputOutcome> outcomes;
    BoxCounts boxes;
    /// By class, against the reference's mask.
    std::map<int, PixelCounts> overlaps;
    /// By input, the model's and the reference's, of the first few hundred.
    std::map<std::size_t, std::pair<Tensor, Tensor>> embeddings;

    /// The tokens that `SideTally::surprise` is summed over.
    std::int64_t foretold = 0;

    std::size_t labelled = 0;
    std::map<int, std::int64_t> rightBoxes;
    SideTally model;
    SideTally reference;

    AnswerTally& operator+=(const AnswerTally& other);
};

struct AnswerPair {
    std::size_t input = 0;
    const Answer& model;
    const Answer& reference;
    std::optional<RightAnswer> right;
};

/// Does nothing unless both answers are known.
void judge(const Task& task, const AnswerPair& answers, AnswerTally& tally);

TaskFigures figuresOf(const Task& task, const AnswerTally& tally, std::optional<double> outputDb);

/// The loss below which a model of this task is as good as 8 bits usually leave one, as `TaskFigures::loss`.
double healthyLoss(TaskKind kind);

} // namespace layerscope
