#include "engine/answers/task_rules.h"

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

/// A figure is taken as proven when it is this many standard errors from the other.
constexpr double provingErrors = 2;
constexpr double leastForASpread = 10;
/// A mean over classes has no simple standard error. On this many inputs, it moves by less than the next by chance.
constexpr std::size_t leastLabelsForAMean = 50;
constexpr double leastMeanLoss = 0.02;

void addPixels(std::map<int, PixelCounts>& sums, const std::map<int, PixelCounts>& more)
{
    for (const auto& [label, counts] : more) {
        sums[label].inBoth += counts.inBoth;
        sums[label].inEither += counts.inEither;
    }
}

void addSide(SideTally& sums, const SideTally& more)
{
    sums.classes.insert(more.classes.begin(), more.classes.end());
    for (const auto& [label, boxes] : more.boxes)
        std::ranges::copy(boxes, std::back_inserter(sums.boxes[label]));
    addPixels(sums.pixels, more.pixels);
    sums.targets += more.targets;
    sums.surprise += more.surprise;
}

double sumOver(const std::vector<InputOutcome>& outcomes, double InputOutcome::* figure)
{
    double sum = 0;
    for (const InputOutcome& outcome : outcomes)
        sum += outcome.*figure;
    return sum;
}

/// Of the ratio of two sums. A few answers may all be alike by chance, and tell nothing of their spread.
std::optional<double> standardError(const std::vector<InputOutcome>& outcomes, double ratio, double weight)
{
    const auto count = static_cast<double>(outcomes.size());
    double squares = 0;
    for (const InputOutcome& outcome : outcomes)
        squares += std::pow(outcome.lost - ratio * outcome.weight, 2);
    return count < 2 || weight < leastForASpread ? std::nullopt
                                                 : std::optional(std::sqrt(squares * count / (count - 1)) / weight);
}

/// Labels overrule the estimate only where there are enough of them to prove it wrong.
AnswerVerdict verdictOn(const TaskFigures& figures, const TaskRules& rules)
{
    bool isWorse = figures.loss > figures.provableLoss;
    if (figures.score && figures.scoreUncertainty) {
        const double lost = figures.score->reference - figures.score->model;
        const double doubt = provingErrors * *figures.scoreUncertainty;
        if (lost + doubt < rules.toleratedLoss)
            return AnswerVerdict::Kept;
        isWorse = isWorse || lost > std::max(doubt, rules.toleratedLoss / 2);
    } else if (figures.score && figures.labelled >= leastLabelsForAMean) {
        const double lost = figures.score->reference - figures.score->model;
        isWorse = isWorse || lost > std::max(leastMeanLoss, rules.toleratedLoss * figures.score->reference);
    }
    if (isWorse)
        return AnswerVerdict::Worse;
    return figures.provableLoss > rules.toleratedLoss ? AnswerVerdict::Unsure : AnswerVerdict::Kept;
}

} // namespace

AnswerTally& AnswerTally::operator+=(const AnswerTally& other)
{
    std::ranges::copy(other.outcomes, std::back_inserter(outcomes));
    boxes = {boxes.kept + other.boxes.kept, boxes.shifted + other.boxes.shifted, boxes.lost + other.boxes.lost,
             boxes.added + other.boxes.added};
    addPixels(overlaps, other.overlaps);
    embeddings.insert(other.embeddings.begin(), other.embeddings.end());
    foretold += other.foretold;
    labelled += other.labelled;
    for (const auto& [label, count] : other.rightBoxes)
        rightBoxes[label] += count;
    addSide(model, other.model);
    addSide(reference, other.reference);
    return *this;
}

void judge(const Task& task, const AnswerPair& answers, AnswerTally& tally)
{
    if (!answers.model.isKnown || !answers.reference.isKnown)
        return;
    const TaskRules& rules = rulesOf(task.kind);
    if (rules.needsEqualCounts && answers.model.values.count() != answers.reference.values.count())
        return;
    tally.outcomes.push_back(rules.compare(answers, tally));
    tally.outcomes.back().input = answers.input;
    if (!answers.right || !rules.score)
        return;
    ++tally.labelled;
    for (const Box& box : answers.right->boxes)
        tally.rightBoxes[box.label] += box.isCrowd ? 0 : 1;
    rules.score(answers.input, answers.model, *answers.right, tally.model);
    rules.score(answers.input, answers.reference, *answers.right, tally.reference);
}

TaskFigures figuresOf(const Task& task, const AnswerTally& tally, std::optional<double> outputDb)
{
    TaskFigures figures{.task = task, .outcomes = tally.outcomes, .outputDb = outputDb, .labelled = tally.labelled};
    if (figures.outcomes.empty())
        return figures;
    std::ranges::sort(figures.outcomes, {}, &InputOutcome::input);
    const TaskRules& rules = rulesOf(task.kind);
    const double weight = sumOver(figures.outcomes, &InputOutcome::weight);
    const double compared = sumOver(figures.outcomes, &InputOutcome::compared);
    figures.agreement = compared > 0 ? sumOver(figures.outcomes, &InputOutcome::agreed) / compared : 1;
    figures.loss = weight > 0 ? sumOver(figures.outcomes, &InputOutcome::lost) / weight : 0;
    figures.provableLoss = std::max(rules.toleratedLoss, weight > 0 ? rules.lossByChance / std::sqrt(weight) : 1);
    figures.distance = sumOver(figures.outcomes, &InputOutcome::distance) / static_cast<double>(tally.outcomes.size());
    if (rules.countsAnswers) {
        figures.expectedLoss = figures.loss;
        figures.uncertainty = standardError(figures.outcomes, figures.loss, weight);
    }
    rules.conclude(tally, figures);
    std::ranges::stable_sort(figures.classes, {},
                             [](const ClassFigure& one) { return one.score.model - one.score.reference; });
    figures.verdict = verdictOn(figures, rules);
    return figures;
}

double healthyLoss(TaskKind kind)
{
    return rulesOf(kind).toleratedLoss / 2;
}

const InputOutcome* TaskFigures::outcomeOf(std::size_t input) const
{
    const auto found = std::ranges::lower_bound(outcomes, input, {}, &InputOutcome::input);
    return found == outcomes.end() || found->input != input ? nullptr : &*found;
}

std::vector<InputOutcome> TaskFigures::changed() const
{
    std::vector<InputOutcome> found;
    std::ranges::copy_if(outcomes, std::back_inserter(found), &InputOutcome::hasChanged);
    std::ranges::stable_sort(found, std::greater(), &InputOutcome::lost);
    return found;
}

} // namespace layerscope
