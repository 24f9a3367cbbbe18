#include "engine/kernels/movement/boxes.h"

#include <algorithm>
#include <cmath>
#include <queue>

namespace layerscope {
namespace {

struct Candidate {
    ScoredBox box;
    /// How many of the chosen boxes its score already allows for.
    std::size_t comparedWith = 0;

    bool operator<(const Candidate& other) const
    {
        return box.score != other.box.score ? box.score < other.box.score : box.index > other.box.index;
    }
};

float areaOf(const BoxCorners& box)
{
    return (box.bottom - box.top) * (box.right - box.left);
}

} // namespace

BoxCorners BoxCorners::upright() const
{
    return {std::min(top, bottom), std::min(left, right), std::max(top, bottom), std::max(left, right)};
}

float overlapOf(const BoxCorners& a, const BoxCorners& b)
{
    if (areaOf(a) <= 0 || areaOf(b) <= 0)
        return 0;
    const float shared = std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0F) *
                         std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0F);
    return shared / (areaOf(a) + areaOf(b) - shared);
}

std::vector<ScoredBox> chooseBoxes(std::span<const BoxCorners> boxes, std::span<const float> scores,
                                   const Suppression& rule)
{
    std::priority_queue<Candidate> waiting;
    for (std::int64_t index = 0; index < std::ssize(scores); ++index) {
        if (scores[index] > rule.scoreFloor)
            waiting.push({{index, scores[index]}});
    }
    std::vector<ScoredBox> chosen;
    while (!waiting.empty() && std::ssize(chosen) < rule.most) {
        const Candidate best = waiting.top();
        waiting.pop();
        float score = best.box.score;
        for (std::size_t i = chosen.size(); i > best.comparedWith && score > rule.scoreFloor; --i) {
            const float overlap = overlapOf(boxes[best.box.index], boxes[chosen[i - 1].index]);
            if (overlap > rule.overlapLimit)
                score = rule.scoreFloor;
            else if (rule.sigma > 0)
                score *= std::exp(-0.5F / rule.sigma * overlap * overlap);
        }
        if (score == best.box.score)
            chosen.push_back(best.box);
        else if (score > rule.scoreFloor)
            waiting.push({{best.box.index, score}, chosen.size()});
    }
    return chosen;
}

} // namespace layerscope
