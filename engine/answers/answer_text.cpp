#include "engine/answers/answer_text.h"

#include "engine/answers/task_rules.h"
#include "engine/tensors/error_sums.h"
#include "model/base/figure.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>

namespace layerscope {
namespace {

constexpr std::size_t mostNamedClasses = 5;

std::string boxesText(std::int64_t count)
{
    return fmt::format("{} {}", count, count == 1 ? "box" : "boxes");
}

std::string noiseText(double noise)
{
    return decibelText(-10 * std::log10(noise));
}

/// Points would pass for a measurement, where one answer more or less moves them by tens.
bool isCounted(const TaskFigures& figures)
{
    return figures.expectedLoss && !figures.uncertainty;
}

std::string countText(const TaskFigures& figures)
{
    if (const std::optional<BoxCounts>& boxes = figures.boxes) {
        const std::int64_t wanted = boxes->kept + boxes->shifted + boxes->lost;
        return (wanted == 0 ? "no box to lose" : fmt::format("{} of {} lost", boxes->lost, boxesText(wanted))) +
               (boxes->shifted == 0 ? "" : fmt::format(", {} shifted", boxes->shifted)) +
               (boxes->added == 0 ? "" : fmt::format(", {} new", boxes->added));
    }
    if (figures.task.kind == TaskKind::Mask)
        return fmt::format("{} of {} lost", percentText(figures.loss), plural(std::ssize(figures.outcomes), "mask"));
    double agreed = 0;
    double compared = 0;
    for (const InputOutcome& outcome : figures.outcomes) {
        agreed += outcome.agreed;
        compared += outcome.compared;
    }
    return fmt::format("{:.0f} of {} changed", compared - agreed,
                       plural(std::llround(compared), figures.task.kind == TaskKind::Tokens ? "next token" : "answer"));
}

/// Each box counts by its score, so a loss far below the share of lost boxes means that those scored low.
bool losesFaintBoxes(const TaskFigures& figures)
{
    const BoxCounts boxes = figures.boxes.value_or(BoxCounts());
    return 2 * figures.loss * static_cast<double>(boxes.kept + boxes.shifted + boxes.lost) <
           static_cast<double>(boxes.lost);
}

/// What happened, without saying whether it is proven.
std::string evidenceText(const TaskFigures& figures)
{
    const TaskKind kind = figures.task.kind;
    if (figures.outcomes.size() == 1 && (kind == TaskKind::Classes || kind == TaskKind::Boxes))
        return outcomeText(figures.task, figures.outcomes.front());
    const std::string inputs = plural(std::ssize(figures.outcomes), "input");
    if (!figures.score && isCounted(figures) && kind == TaskKind::Classes)
        return countText(figures);
    if (!figures.score)
        return fmt::format("{} on {}", lossText(figures), inputs);
    return fmt::format("{} is {} where the reference has {}, on {}", scoreName(kind),
                       scoreText(kind, figures.score->model), scoreText(kind, figures.score->reference),
                       plural(static_cast<std::int64_t>(figures.labelled), "labelled input"));
}

std::string agreementLine(const TaskFigures& figures)
{
    if (!figures.agreement)
        return {};
    const double agreement = *figures.agreement;
    switch (figures.task.kind) {
    case TaskKind::Classes: return fmt::format("The top class agrees on {} of the inputs.", percentText(agreement));
    case TaskKind::Boxes:
        return fmt::format("Of the reference's boxes, {} kept their place, {} shifted and {} were lost; {} are new.",
                           figures.boxes->kept, figures.boxes->shifted, figures.boxes->lost, figures.boxes->added);
    case TaskKind::Mask:
        return fmt::format("A class overlaps the reference's by {} on average.", percentText(agreement));
    case TaskKind::Embedding:
        return figures.neighboursKept
                   ? fmt::format("{} of the inputs keep their nearest neighbour.", percentText(*figures.neighboursKept))
                   : "";
    case TaskKind::Tokens:
        return fmt::format("The next token agrees in {} of the places, and the KL divergence from the reference is "
                           "{} nats a token.",
                           percentText(agreement), figureText(figures.divergence.value_or(0)));
    case TaskKind::Values: break;
    }
    return {};
}

std::string classesLine(const TaskFigures& figures)
{
    std::vector<std::string> parts;
    for (const ClassFigure& one : figures.classes) {
        if (parts.size() == mostNamedClasses || one.score.model >= one.score.reference)
            break;
        const std::string from = figures.score ? scoreText(figures.task.kind, one.score.reference) + " to " : "";
        parts.push_back(fmt::format("{} ({}{})", figures.task.nameOf(one.index), from,
                                    scoreText(figures.task.kind, one.score.model)));
    }
    return parts.empty() ? ""
                         : fmt::format("These classes {}: {}.", figures.score ? "lose most" : "overlap least",
                                       fmt::join(parts, ", "));
}

std::string confusionLine(const TaskFigures& figures)
{
    std::vector<std::string> parts;
    for (const Confusion& one : figures.confusions) {
        if (parts.size() == mostNamedClasses || one.count <= one.referenceCount)
            break;
        parts.push_back(fmt::format("{} as {} ({}, the reference {})", figures.task.nameOf(one.right),
                                    figures.task.nameOf(one.said), one.count, one.referenceCount));
    }
    return parts.empty() ? "" : fmt::format("It newly mistakes {}.", fmt::join(parts, ", "));
}

std::string continuationLine(const Continuation& text)
{
    const std::string start = fmt::format("After “{}”, greedy text", inOneLine(text.prompt));
    if (!text.departs)
        return fmt::format("{} is the same for the {} that were written: “{}”.", start,
                           plural(text.sharedTokens, "token"), inOneLine(text.shared));
    return fmt::format("{} departs at token {}: {}this model writes “{}”, and the reference “{}”.", start,
                       text.sharedTokens + 1,
                       text.sharedTokens == 0 ? "" : fmt::format("both write “{}”, then ", inOneLine(text.shared)),
                       inOneLine(text.model), inOneLine(text.reference));
}

std::string bothText(std::string_view name, const std::string& model, const std::string& reference, bool isCompared)
{
    return fmt::format("By the labels, {} is {}{}.", name, model,
                       isCompared ? ", and the reference's " + reference : "");
}

} // namespace

std::string pointsText(double share)
{
    return fmt::format("{:.1f} points", 100 * share);
}

std::string inOneLine(std::string_view text)
{
    return printable(fmt::to_string(fmt::join(split(text, '\n'), "\\n")));
}

std::string_view scoreName(TaskKind kind)
{
    return kind == TaskKind::Boxes ? "mAP" : (kind == TaskKind::Mask ? "mean IoU" : "top-1");
}

std::string scoreText(TaskKind kind, double score)
{
    return kind == TaskKind::Classes ? percentText(score) : fmt::format("{:.3f}", score);
}

std::string lossText(const TaskFigures& figures)
{
    if (figures.task.kind == TaskKind::Embedding)
        return fmt::format("a cosine of {:.3f}", 1 - figures.loss);
    if (!figures.expectedLoss && (figures.outputDb ? *figures.outputDb == HUGE_VAL : figures.loss == 0))
        return "no difference";
    if (!figures.expectedLoss)
        return "an SQNR of " + (figures.outputDb ? decibelText(*figures.outputDb) : noiseText(figures.loss));
    if (!figures.uncertainty)
        return countText(figures);
    // "± 0.0" would claim a certainty that only the rounding gives.
    if (constexpr double leastShown = 0.0005; *figures.uncertainty < leastShown)
        return "an expected loss of about " + pointsText(figures.loss);
    return fmt::format("an expected loss of {:.1f} ± {:.1f} points", 100 * figures.loss, 100 * *figures.uncertainty);
}

std::string outcomeText(const Task& task, const InputOutcome& outcome)
{
    switch (task.kind) {
    case TaskKind::Classes:
        return outcome.hasChanged
                   ? fmt::format("{} became {}", task.nameOf(outcome.expected), task.nameOf(outcome.said))
                   : "both say " + task.nameOf(outcome.said);
    case TaskKind::Boxes:
        if (outcome.said != outcome.expected)
            return fmt::format("{} became {}", boxesText(outcome.expected), outcome.said);
        return fmt::format("both find {}{}", boxesText(outcome.said), outcome.hasChanged ? ", but not the same" : "");
    case TaskKind::Mask: return percentText(outcome.lost) + " of the mask is lost";
    case TaskKind::Embedding: return fmt::format("the cosine is {:.3f}", outcome.agreed);
    case TaskKind::Tokens:
        return fmt::format("the next token differs in {:.0f} of {}", outcome.compared - outcome.agreed,
                           plural(std::llround(outcome.compared), "place"));
    case TaskKind::Values: break;
    }
    return outcome.lost == 0 ? "the values are the same" : "the SQNR is " + noiseText(outcome.lost);
}

std::string changeText(const TaskFigures& before, const TaskFigures& after)
{
    const Task& task = after.task;
    if (before.outcomes.empty() || after.outcomes.empty() || task.kind == TaskKind::Values)
        return {};
    if (task.kind == TaskKind::Embedding)
        return fmt::format("the cosine goes from {:.3f} to {:.3f}", 1 - before.loss, 1 - after.loss);
    const std::int64_t was = before.outcomes.front().said;
    const std::int64_t now = after.outcomes.front().said;
    if (after.outcomes.size() == 1 && task.kind == TaskKind::Classes)
        return was == now ? "the answer stays " + task.nameOf(now)
                          : fmt::format("{} became {}", task.nameOf(was), task.nameOf(now));
    if (after.outcomes.size() == 1 && task.kind == TaskKind::Boxes && was != now)
        return fmt::format("{} became {}, where the reference has {}", boxesText(was), now,
                           after.outcomes.front().expected);
    if (before.score && after.score) {
        return fmt::format("{} goes from {} to {}", scoreName(task.kind), scoreText(task.kind, before.score->model),
                           scoreText(task.kind, after.score->model));
    }
    if (after.outcomes.size() == 1 && task.kind == TaskKind::Boxes)
        return fmt::format("the boxes {} the reference's", after.outcomes.front().hasChanged ? "differ from" : "match");
    if (isCounted(before) || isCounted(after)) {
        const std::string from = countText(before);
        const std::string to = countText(after);
        return from == to ? "the count stays at " + to : fmt::format("the count goes from {} to {}", from, to);
    }
    return fmt::format("the expected loss goes from {:.1f} to {}", 100 * before.loss, pointsText(after.loss));
}

bool mayBeWorse(const TaskFigures& figures)
{
    return figures.verdict == AnswerVerdict::Unsure &&
           std::max(figures.loss, figures.lostShare().value_or(0)) > rulesOf(figures.task.kind).toleratedLoss;
}

std::string_view answerVerdictTitle(const TaskFigures& figures)
{
    switch (figures.verdict) {
    case AnswerVerdict::Unknown: break;
    case AnswerVerdict::Kept: return "The answers hold";
    case AnswerVerdict::Unsure:
        return mayBeWorse(figures) ? "The answers may be worse" : "The answers seem to hold so far";
    case AnswerVerdict::Worse: return "The answers get worse";
    }
    return {};
}

std::string answerVerdictText(const TaskFigures& figures)
{
    const bool isOne = figures.outcomes.size() == 1;
    if (figures.task.kind == TaskKind::Values && figures.verdict == AnswerVerdict::Kept)
        return fmt::format("The outputs are not lost: {}. Whether that is enough depends on their use.",
                           evidenceText(figures));
    if (figures.verdict == AnswerVerdict::Unknown)
        return {};
    constexpr std::size_t few = 20;
    std::string doubt;
    if (figures.verdict == AnswerVerdict::Unsure) {
        doubt = fmt::format(" {} to {}; {} would settle it.",
                            isOne           ? "One input is too little"
                            : figures.boxes ? "The boxes are too few"
                                            : "The inputs are too few",
                            mayBeWorse(figures) ? "prove it" : "rule out a loss",
                            figures.outcomes.size() < 50 ? "100 inputs or more" : "more inputs");
    } else if (figures.isWorse() && figures.outcomes.size() < few) {
        doubt = isOne ? " That rests on one input; more would show how often it happens."
                      : " That rests on few inputs; more would give a surer figure.";
    }
    if (figures.verdict == AnswerVerdict::Unsure && !mayBeWorse(figures) && isCounted(figures) &&
        losesFaintBoxes(figures))
        doubt = " What was lost counts little, as the reference gave it a low score too." + doubt;
    return fmt::format("{}: {}.{}", answerVerdictTitle(figures), evidenceText(figures), doubt);
}

std::vector<std::string> answerLines(const TaskFigures& figures, bool isCompared)
{
    const Task& task = figures.task;
    if (figures.outcomes.empty())
        return {};
    std::vector<std::string> lines{fmt::format("The task is {}: the output is {} {}.",
                                               taskNames[static_cast<std::size_t>(task.kind)],
                                               task.isGiven ? "read as" : "assumed to be", task.description)};
    if (isCompared && (figures.outcomes.size() > 1 || task.kind != TaskKind::Classes))
        lines.push_back(agreementLine(figures));
    if (isCompared && figures.score && figures.uncertainty)
        lines.push_back(fmt::format("Without labels, there would be {}.", lossText(figures)));
    if (const auto& score = figures.score)
        lines.push_back(bothText(scoreName(task.kind), scoreText(task.kind, score->model),
                                 scoreText(task.kind, score->reference), isCompared));
    if (const auto& five = figures.topFive; five && task.classCount > 5)
        lines.push_back(bothText("top-5", percentText(five->model), percentText(five->reference), isCompared));
    if (const auto& error = figures.targetError)
        lines.push_back(
            bothText("the root mean square error", numberText(error->model), numberText(error->reference), isCompared));
    if (const auto& perplexity = figures.perplexity) {
        lines.push_back(fmt::format("The perplexity on the given text is {}{}.", numberText(perplexity->model),
                                    isCompared ? ", and the reference's " + numberText(perplexity->reference) : ""));
    }
    std::ranges::transform(figures.continuations, std::back_inserter(lines), continuationLine);
    lines.insert(lines.end(), {classesLine(figures), confusionLine(figures)});
    std::erase(lines, "");
    return lines;
}

} // namespace layerscope
