#pragma once

#include "engine/preprocessing/calibrated_input.h"
#include "engine/preprocessing/response.h"

namespace layerscope {

/// One form in which the model may take its pictures.
struct Candidate {
    PixelForm form;
    /// How much less likely it is before anything is measured. All costs are roughly in nats.
    double priorCost = 0;
    bool isFromMetadata = false;
    /// Made from the calibrated range, which therefore is no evidence for it.
    bool isFromRange = false;
    Response response;
    /// The prior's and all the evidence's.
    double cost = 0;
};

/// What is known beside the responses.
struct Clues {
    std::optional<CalibratedInput> calibrated;
    /// The standard deviation of the pictures' pixels.
    double contrast = 0;
    /// For each picture, if its name tells.
    std::vector<std::optional<std::size_t>> rightClasses;
};

/// Sets the costs, and leaves the candidates that the evidence does not rule out, the likeliest first.
std::vector<Candidate> contendersAmong(std::vector<Candidate> candidates, const Clues& clues);

} // namespace layerscope
