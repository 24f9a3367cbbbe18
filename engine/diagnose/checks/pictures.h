#pragma once

#include "engine/diagnose/diagnoses.h"

namespace layerscope {

/// One of the model's inputs that a node reads.
struct CheckedInput {
    int tensor = noIndex;
    std::size_t position = 0;
    /// Of a picture, 1 or 3 in `realIn`. It is 0 for any other input.
    int channelAxis = 0;

    bool isPicture() const { return channelAxis != 0; }
    /// Its real values, which for a picture have four axes.
    Tensor realIn(const Sample& sample) const;
};

/// None if they are noise.
std::vector<CheckedInput> checkedInputs(const Measurements& measurements);

/// A warning at the first layer that reads the input.
Finding inputFinding(const ComparisonPlan& plan, const CheckedInput& input, std::string kind, std::string title);

/// Asks of each checked sample what is wrong with it. If enough have a fault, gives the first one's finding, with how
/// many they are.
std::optional<Finding> commonFault(const Measurements& measurements,
                                   const std::function<std::optional<Finding>(const Sample&)>& faultOf);

/// Whether the sample's values were read from an array, and not made from a picture's pixels.
bool cameAsArray(const Sample& sample);

} // namespace layerscope
