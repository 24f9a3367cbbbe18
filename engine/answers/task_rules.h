#pragma once

#include "engine/answers/answer_tally.h"
#include "model/tensor/axes.h"

namespace layerscope {

/// All that is particular to one kind of task. Each is defined in the file of its name.
struct TaskRules {
    /// With `isGiven`, it asks only whether the outputs can be read so, and not whether they are likely to mean it.
    std::optional<Task> (*recognize)(const TaskClues&, bool isGiven);
    /// For the message that refuses `--task`.
    std::string_view needs;
    /// Is given the real values of `Task::tensors`.
    Answer (*read)(const Task&, const Tensors&);
    InputOutcome (*compare)(const AnswerPair&, AnswerTally&);
    /// Holds one side against the labels. May be null.
    void (*score)(std::size_t input, const Answer&, const RightAnswer&, SideTally&);
    void (*conclude)(const AnswerTally&, TaskFigures&);

    /// Answers are worse past this loss, and past what chance gives: the next, over the root of their number.
    double toleratedLoss;
    double lossByChance;
    /// The loss is a share of right answers.
    bool countsAnswers;
    /// Where the data decides how many values there are, one more or less shifts the rest: nothing can be said.
    bool needsEqualCounts = false;
};

extern const TaskRules classRules;
extern const TaskRules boxRules;
extern const TaskRules maskRules;
extern const TaskRules embeddingRules;
extern const TaskRules tokenRules;
extern const TaskRules valueRules;

const TaskRules& rulesOf(TaskKind kind);

/// The outputs that have values, without the state that a streaming model hands to its next run.
std::vector<int> resultsOf(const TaskClues& clues);
/// The node that computes the tensor, past conversions and reshapes; null if there is none.
const Node* computingNode(const Graph& graph, int tensor);
/// The scores from which an arg max took these whole numbers; `noIndex` if none did.
int scoresBehind(const TaskClues& clues, int tensor);
/// The input whose zeros mark the padding of a text; `noIndex` if there is none.
int attentionMaskOf(const Graph& graph);
/// The size of the first input that is a picture, and its order of axes.
std::optional<std::pair<ImageSize, AxisOrder>> pictureInputOf(const TaskClues& clues);
/// Whether all lie between 0 and `highest`, give or take rounding.
bool areScores(std::span<const float> values, float highest = 1);
/// Whether the tensor's name, or that of the output it becomes, holds one of the words, which have spaces between.
bool isNamedLike(const TaskClues& clues, int tensor, std::string_view words);

} // namespace layerscope
