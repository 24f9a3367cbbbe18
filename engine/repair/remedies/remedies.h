#pragma once

#include "engine/repair/survey/survey.h"

#include <map>
#include <set>
#include <vector>

/// Each remedy is defined in a file of its own. A set that one returns has the nodes that it changed.
namespace layerscope {

/// A float network that gives the surveyed one's results, and may be easier to quantize.
struct FloatNetwork {
    /// By node. The second is as `SurveyedProduct::meanSums`.
    std::map<int, Weights> weights;
    std::map<int, std::vector<double>> meanSums;
    /// By channel group, of those that were equalized: how many times larger each channel has become.
    std::map<std::size_t, std::vector<double>> factors;
    /// The products that will have a scale for each channel.
    std::set<int> perChannel;

    /// Null for a tensor whose values are as they were.
    const std::vector<double>* factorsOf(const Survey& survey, int tensor) const
    {
        const auto group = survey.channelGroupOf.find(tensor);
        const auto found = group == survey.channelGroupOf.end() ? factors.end() : factors.find(group->second);
        return found == factors.end() ? nullptr : &found->second;
    }
};

/// Zeroes the weights to and from channels that never vary, where those set the scale for the others, and moves what
/// they gave into the bias. It comes before `equalize`.
std::set<int> moveConstantChannels(const Survey& survey, FloatNetwork& network);

/// Multiplies each channel by a factor and divides its readers' weights by it, so that channels that share a scale
/// lose as little to its rounding as they can.
std::set<int> equalize(const Survey& survey, FloatNetwork& network);

/// The node's weights in the steps of `codes`, each rounded so as to offset the errors of those whose inputs go along
/// with its own. Only one scale for all channels leaves errors that are worth it; any other codes are returned.
Tensor roundedWithOffsets(const Survey& survey, const FloatNetwork& network, int node, const Tensor& codes);

enum class RangeFit : std::uint8_t {
    /// Only what equalizing has changed, which every other fit includes.
    None,
    /// Those that clip or are far too wide, to their extremes.
    Misfits,
    Extremes,
    Percentile,
    LeastError,
};

/// Whether the application sees this group's codes.
bool isIntegerEnd(const Survey& survey, const ScaleGroup& group);
/// Whether the group's range clips the surveyed values, or is far too wide for them.
bool isMisfit(const Survey& survey, const ScaleGroup& group);

/// The ranges of the model's own inputs and outputs change only if they are misfits.
std::set<int> fitRanges(const Survey& survey, const FloatNetwork& network, RangeFit fit, bool changesIoScales,
                        Edits& edits, const std::stop_token& stop);

/// Layer by layer from the input, gives each channel the mean that it has in float. The edits must have weights for
/// every product that has `meanSums`.
std::set<int> correctBiases(const Survey& survey, const FloatNetwork& network, Edits& edits,
                            const std::stop_token& stop);

} // namespace layerscope
