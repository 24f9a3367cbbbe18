#include "engine/answers/box_layout.h"
#include "engine/answers/task_rules.h"

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

/// From this overlap on, a matching box is also in the same place.
constexpr double unshiftedOverlap = 0.75;

// COCO's mean average precision: ten overlaps from 0.5 to 0.95, and precision at 101 recalls.
constexpr int overlapCount = 10;
constexpr double overlapStep = 0.05;
constexpr int recallSteps = 100;
constexpr std::size_t mostScoredBoxes = 100;

std::span<const Box> answersAmong(const std::vector<Box>& boxes)
{
    return {boxes.begin(), std::ranges::find_if(boxes, [](const Box& box) { return box.score < leastBoxScore; })};
}

double bestOverlap(const Box& box, std::span<const Box> others)
{
    double best = 0;
    for (const Box& other : others)
        best = std::max(best, other.label == box.label ? overlapOf(box.area, other.area) : 0);
    return best;
}

/// A box that only just passes the threshold may as well be missed.
double surenessOf(const Box& box)
{
    return (box.score - leastBoxScore) / (1 - leastBoxScore);
}

/// The squares of the scores that `others` leave unexplained, and of all of them.
std::pair<double, double> unexplained(const std::vector<Box>& boxes, const std::vector<Box>& others)
{
    std::pair<double, double> sums;
    for (const Box& box : boxes) {
        double explained = 0;
        for (const Box& other : others) {
            if (other.label == box.label)
                explained = std::max(explained, std::min(other.score, box.score) * overlapOf(box.area, other.area));
        }
        sums = {sums.first + std::pow(box.score - explained, 2), sums.second + std::pow(box.score, 2)};
    }
    return sums;
}

InputOutcome compareBoxes(const AnswerPair& answers, AnswerTally& tally)
{
    const std::span<const Box> given = answersAmong(answers.model.boxes);
    const std::span<const Box> wanted = answersAmong(answers.reference.boxes);
    InputOutcome outcome{.weight = 0,
                         .compared = static_cast<double>(given.size() + wanted.size()),
                         .said = std::ssize(given),
                         .expected = std::ssize(wanted)};
    for (const Box& box : wanted) {
        const double overlap = bestOverlap(box, given);
        const bool isFound = overlap >= matchingOverlap;
        ++(overlap >= unshiftedOverlap ? tally.boxes.kept : (isFound ? tally.boxes.shifted : tally.boxes.lost));
        // A shifted box fails the stricter half of COCO's overlaps.
        outcome.lost += surenessOf(box) * (isFound ? 2 * std::max(unshiftedOverlap - overlap, 0.0) : 1);
        outcome.weight += surenessOf(box);
        outcome.agreed += isFound ? 1 : 0;
        outcome.hasChanged = outcome.hasChanged || overlap < unshiftedOverlap;
    }
    for (const Box& box : given) {
        if (bestOverlap(box, wanted) >= matchingOverlap) {
            ++outcome.agreed;
            continue;
        }
        ++tally.boxes.added;
        outcome.lost += surenessOf(box);
        outcome.weight += surenessOf(box);
        outcome.hasChanged = true;
    }
    const auto [missed, ofReference] = unexplained(answers.reference.boxes, answers.model.boxes);
    const auto [invented, ofModel] = unexplained(answers.model.boxes, answers.reference.boxes);
    outcome.distance = (missed + invented) / (ofReference + ofModel + leastBoxScore);
    return outcome;
}

/// The free right box that the detection overlaps most, and by at least `least`; a crowd only if there is none.
std::optional<std::size_t> matchAmong(const Box& box, const std::vector<Box>& right, const std::vector<bool>& isTaken,
                                      double least)
{
    std::optional<std::size_t> best;
    for (const bool crowds : {false, true}) {
        for (std::size_t index = 0; index < right.size(); ++index) {
            if (right[index].label != box.label || right[index].isCrowd != crowds || (isTaken[index] && !crowds))
                continue;
            if (const double overlap = overlapOf(box.area, right[index].area, crowds); overlap >= least) {
                least = overlap;
                best = index;
            }
        }
        if (best)
            break;
    }
    return best;
}

void scoreBoxes(std::size_t input, const Answer& answer, const RightAnswer& right, SideTally& tally)
{
    std::vector isTaken(overlapCount, std::vector<bool>(right.boxes.size()));
    std::map<int, std::size_t> seen;
    for (const Box& box : answer.boxes) {
        if (++seen[box.label] > mostScoredBoxes)
            continue;
        MatchedBox scored{input, box.score};
        for (int level = 0; level < overlapCount; ++level) {
            if (const auto match =
                    matchAmong(box, right.boxes, isTaken[level], matchingOverlap + level * overlapStep)) {
                isTaken[level][*match] = true;
                (right.boxes[*match].isCrowd ? scored.isIgnored : scored.isMatched) |= 1U << level;
            }
        }
        tally.boxes[box.label].push_back(scored);
    }
}

double averagePrecision(const SideTally& tally, int label, std::int64_t rightCount)
{
    const auto found = tally.boxes.find(label);
    std::vector<MatchedBox> boxes = found == tally.boxes.end() ? std::vector<MatchedBox>() : found->second;
    std::ranges::stable_sort(boxes, {}, [](const MatchedBox& box) { return std::pair(-box.score, box.input); });
    double sum = 0;
    for (int level = 0; level < overlapCount; ++level) {
        // By the number of right boxes found: the best precision with at least so many.
        std::vector<double> precisions(rightCount + 2);
        std::int64_t hits = 0;
        double counted = 0;
        for (const MatchedBox& box : boxes) {
            if ((box.isIgnored >> level & 1) != 0)
                continue;
            hits += box.isMatched >> level & 1;
            precisions[hits] = std::max(precisions[hits], static_cast<double>(hits) / ++counted);
        }
        for (std::int64_t least = rightCount; least >= 0; --least)
            precisions[least] = std::max(precisions[least], precisions[least + 1]);
        for (int step = 0; step <= recallSteps; ++step)
            sum += precisions[divideUp(step * rightCount, recallSteps)];
    }
    return sum / (overlapCount * (recallSteps + 1));
}

void concludeBoxes(const AnswerTally& tally, TaskFigures& figures)
{
    figures.boxes = tally.boxes;
    BothSides sum;
    for (const auto& [label, count] : tally.rightBoxes) {
        if (count == 0)
            continue;
        const BothSides own{averagePrecision(tally.model, label, count),
                            averagePrecision(tally.reference, label, count)};
        figures.classes.push_back({label, own, count});
        sum = {sum.model + own.model, sum.reference + own.reference};
    }
    if (const auto count = static_cast<double>(figures.classes.size()); count > 0)
        figures.score = {sum.model / count, sum.reference / count};
}

} // namespace

// Published 8-bit detectors are expected to lose 2 or 3 in a hundred of their boxes.
constinit const TaskRules boxRules{
    .recognize = recognizeBoxes,
    .needs = "a list of boxes, decoded corners beside their scores, or a YOLOv5 or YOLOv8 head",
    .read = readBoxes,
    .compare = compareBoxes,
    .score = scoreBoxes,
    .conclude = concludeBoxes,
    .toleratedLoss = 0.07,
    .lossByChance = 0.5,
    .countsAnswers = true};

} // namespace layerscope
