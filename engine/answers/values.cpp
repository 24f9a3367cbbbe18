#include "engine/answers/task_rules.h"
#include "engine/runtime/storage.h"
#include "model/base/error.h"

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

/// Noise over signal of 10 dB. Published 8-bit models keep 18 dB and more on the inputs that they were made for, and
/// 14 dB on others.
constexpr double toleratedNoise = 0.1;

std::optional<Task> recognizeValues(const TaskClues& clues, bool /*isGiven*/)
{
    std::vector<int> results = resultsOf(clues);
    // Whole numbers count only where nothing else can.
    const auto isReal = [&](int output) { return holdsReals(clues.values[output]); };
    if (std::ranges::any_of(results, isReal))
        std::erase_if(results, std::not_fn(isReal));
    std::erase_if(results, [&](int output) { return sizeOf(clues.values[output].type()) == 0; });
    return Task{.description = "plain values", .tensors = results};
}

Answer readValues(const Task& /*task*/, const Tensors& reals)
{
    if (reals.size() == 1)
        return {.isKnown = true, .values = reals.front()};
    std::vector<float> all;
    for (const Tensor& real : reals)
        std::ranges::copy(real.values<float>(), std::back_inserter(all));
    return {.isKnown = true, .values = Tensor::of({std::ssize(all)}, all)};
}

InputOutcome compareValues(const AnswerPair& answers, AnswerTally& /*tally*/)
{
    const double noise =
        std::pow(10, -boundedDb(errorBetween(answers.reference.values, answers.model.values).sqnrDb()) / 10);
    return {.lost = noise, .distance = noise, .hasChanged = noise > toleratedNoise};
}

void scoreValues(std::size_t /*input*/, const Answer& answer, const RightAnswer& right, SideTally& tally)
{
    require(right.values.count() == answer.values.count(), "its target has {} numbers, but the model gives {}",
            right.values.count(), answer.values.count());
    tally.targets += errorBetween(right.values, answer.values);
}

/// The model's one figure tells more than the outputs' mean, as it sees each slice of a concatenation.
void concludeValues(const AnswerTally& tally, TaskFigures& figures)
{
    figures.agreement.reset();
    if (figures.outputDb)
        figures.loss = figures.distance = std::pow(10, -boundedDb(*figures.outputDb) / 10);
    if (const auto model = tally.model.targets.figures(), reference = tally.reference.targets.figures();
        model && reference)
        figures.targetError = {std::sqrt(model->mse), std::sqrt(reference->mse)};
}

} // namespace

// One input that holds nothing for the model to find can leave a healthy one at 9 dB, so it must fall below 7.
constinit const TaskRules valueRules{.recognize = recognizeValues,
                                     .needs = "an output",
                                     .read = readValues,
                                     .compare = compareValues,
                                     .score = scoreValues,
                                     .conclude = concludeValues,
                                     .toleratedLoss = toleratedNoise,
                                     .lossByChance = 0.2,
                                     .countsAnswers = false,
                                     .needsEqualCounts = true};

} // namespace layerscope
