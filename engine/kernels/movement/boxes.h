#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace layerscope {

struct BoxCorners {
    float top = 0;
    float left = 0;
    float bottom = 0;
    float right = 0;

    /// With its corners swapped where they are the wrong way round.
    BoxCorners upright() const;
};

/// Intersection over union; 0 if either box has no area.
float overlapOf(const BoxCorners& a, const BoxCorners& b);

struct ScoredBox {
    std::int64_t index = 0;
    float score = 0;
};

struct Suppression {
    std::int64_t most = 0;
    /// A box needs a score above this.
    float scoreFloor = -std::numeric_limits<float>::infinity();
    /// A box is dropped if it overlaps a chosen one by more than this.
    float overlapLimit = 1;
    /// Above 0, each overlap lowers a box's score by the factor exp(−overlap² / (2 × sigma)).
    float sigma = 0;
};

/// Non-maximum suppression: the boxes that are kept, best first, and of equal ones the earlier.
std::vector<ScoredBox> chooseBoxes(std::span<const BoxCorners> boxes, std::span<const float> scores,
                                   const Suppression& rule);

} // namespace layerscope
