#pragma once

#include "engine/repair/survey/channel_groups.h"
#include "engine/repair/survey/covariance.h"
#include "engine/repair/survey/mean_products.h"
#include "engine/shipping/scale_groups.h"
#include "engine/shipping/weight_rules.h"
#include "model/base/progress.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <vector>

namespace layerscope {

/// A convolution or matrix product whose weights can be rewritten.
struct SurveyedProduct {
    WeightRules rules;
    Weights stored;
    /// Those of the model in float. The bias has a value for each channel, if the rules allow one.
    Weights real;
    /// They are the twin's, from before they were rounded.
    bool isOriginal = false;
    /// Where its data and its result are held in codes.
    int input = noIndex;
    int output = noIndex;
    std::optional<WeightLayout> layout;
    /// Over the survey's batch: its data, and each channel before the activation. Neither if shapes vary.
    Tensor meanInput;
    std::vector<double> meanSums;
    /// Among the channels of its data. Only for weights with one scale, and not too many of them.
    StandIns standIns;
};

/// What is summed over one channel's finite values.
struct ChannelSums {
    Interval extremes;
    double count = 0;
    double nonZero = 0;
    double sum = 0;
    double squares = 0;

    double variance() const { return count > 0 ? std::max(squares / count - sum * sum / (count * count), 0.0) : 0; }
    /// How often it is not 0, and so passes an error on through a Relu.
    double activeShare() const { return count > 0 ? nonZero / count : 0; }
};

/// What a quantized model would compute in float, on the inputs that remedies are fitted to.
struct Survey {
    Edits shipped;
    Edits real;
    std::vector<ScaleGroup> scaleGroups;
    std::vector<ChannelGroup> channelGroups;
    /// By node.
    std::map<int, SurveyedProduct> products;
    /// The rest go by tensor. A tensor in no channel group is summed as one channel.
    std::map<int, std::size_t> channelGroupOf;
    std::map<int, std::vector<ChannelSums>> channels;
    /// Of an activation, whether it is stated or left to the tensor's range.
    std::map<int, Interval> limits;
    /// Those that hold a mask's constant, which is left out of their sums.
    std::set<int> masked;
    /// Of each input that takes pictures, from black to white.
    std::map<int, Interval> pictureRanges;
    std::optional<MeanProducts> meanProducts;
    /// The model remembers earlier runs. Each input was run from a fresh state, so its values may go further.
    bool hasState = false;
    /// As many of the inputs as can be run side by side.
    std::vector<Sample> batch;
    std::size_t inputCount = 0;
    /// Why each input that could not be used was left out.
    std::vector<std::string> skipped;

    /// Empty if it is not known.
    std::span<const ChannelSums> channelsOf(int tensor) const;
};

/// Of the activation that the node applies last. `values` are those of a run.
Interval statedLimits(const Graph& graph, const Node& node, const Tensors& values);

/// The model in float, with these weights by node in place of its own.
Edits inFloatWith(const Edits& shipped, const std::map<int, Weights>& weights);

/// Streams the inputs through the model in float. Throws if it cannot run, or if no input can be used.
Survey surveyOf(const Edits& shipped, const std::map<int, Weights>& originalWeights, const InputSet& inputs,
                const Progress& progress);

} // namespace layerscope
