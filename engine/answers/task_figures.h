#pragma once

#include "engine/answers/task.h"

namespace layerscope {

/// How the model answered one input, beside the reference.
struct InputOutcome {
    std::size_t input = 0;
    /// What was lost, of `weight`. A changed answer counts by how sure the reference was.
    double lost = 0;
    double weight = 1;
    /// Grows smoothly with any departure, so that a few inputs can tell which of two models is nearer.
    double distance = 0;
    double agreed = 0;
    double compared = 1;
    bool hasChanged = false;
    /// The class of each side, or its number of boxes.
    std::int64_t said = 0;
    std::int64_t expected = 0;
};

struct BoxCounts {
    std::int64_t kept = 0;
    /// Found again, but overlapping by less than three quarters.
    std::int64_t shifted = 0;
    std::int64_t lost = 0;
    std::int64_t added = 0;
};

/// The same figure for both sides.
struct BothSides {
    double model = 0;
    double reference = 0;
};

struct ClassFigure {
    std::int64_t index = 0;
    /// With labels, its share of right answers, its average precision or its IoU. Without, a mask's overlap with the
    /// reference's, whose own is then 1.
    BothSides score;
    /// Of its inputs, boxes or pixels.
    std::int64_t count = 0;
};

struct Confusion {
    std::int64_t right = 0;
    std::int64_t said = 0;
    std::int64_t count = 0;
    std::int64_t referenceCount = 0;
};

/// What two language models write after one prompt, when each always takes its likeliest token.
struct Continuation {
    std::size_t input = 0;
    std::string prompt;
    /// What both write alike.
    std::string shared;
    std::int64_t sharedTokens = 0;
    /// A few tokens of each from the first that differs. Empty if none did.
    std::string model;
    std::string reference;
    bool departs = false;
};

enum class AnswerVerdict : std::uint8_t {
    /// Nothing was compared, or only noise.
    Unknown,
    Kept,
    /// No more is lost than so few inputs may lose by chance.
    Unsure,
    Worse,
};
inline constexpr std::string_view answerVerdictNames[] = {"unknown", "kept", "unsure", "worse"};

/// What became of a model's answers over some inputs. Shares run from 0 to 1.
struct TaskFigures {
    Task task;
    AnswerVerdict verdict = AnswerVerdict::Unknown;
    /// In the order of the inputs.
    std::vector<InputOutcome> outcomes;
    std::optional<double> agreement;
    /// Only for a task whose answers can be right or wrong. The uncertainty is one standard error.
    std::optional<double> expectedLoss;
    std::optional<double> uncertainty;
    /// The task's own measure of what is lost, whatever the task, and the least that these inputs can prove.
    double loss = 0;
    double provableLoss = 0;
    double distance = 0;
    /// As `Comparison::outputDb`.
    std::optional<double> outputDb;
    std::optional<BoxCounts> boxes;
    std::optional<double> neighboursKept;
    /// Of a language model: the mean Kullback-Leibler divergence from the reference, in nats a token.
    std::optional<double> divergence;
    std::optional<BothSides> perplexity;
    /// Of a few inputs at even distances, and of those that have been shown.
    std::vector<Continuation> continuations;

    /// The rest needs labels, but for a mask's `classes`.
    std::size_t labelled = 0;
    std::optional<BothSides> score;
    std::optional<double> scoreUncertainty;
    std::optional<BothSides> topFive;
    /// The root of the mean squared error against the targets.
    std::optional<BothSides> targetError;
    /// Those that lose most come first, in both.
    std::vector<ClassFigure> classes;
    std::vector<Confusion> confusions;

    bool isWorse() const { return verdict == AnswerVerdict::Worse; }
    /// By the labels if there are any, and else as expected.
    std::optional<double> lostShare() const { return score ? score->reference - score->model : expectedLoss; }
    const InputOutcome* outcomeOf(std::size_t input) const;
    /// Those whose answer changed, the worst first.
    std::vector<InputOutcome> changed() const;
};

} // namespace layerscope
