#pragma once

#include "model/graph/model.h"

#include <vector>

namespace layerscope {

/// For a model that hands its state out and takes it back in: positions among the graph's outputs and inputs.
struct FeedBack {
    std::size_t output = 0;
    std::size_t input = 0;
};

/// Pairs outputs named "present" with the inputs named "past". Without any, it pairs each input after the first with
/// the next free output, after the first, that has its type and shape.
std::vector<FeedBack> guessFeedBack(const Graph& graph);

/// Reads "OUTPUT=INPUT".
FeedBack parseFeedBack(const Graph& graph, std::string_view text);

Tensors withFeedBack(Tensors inputs, const Tensors& previousOutputs, const std::vector<FeedBack>& pairs);

} // namespace layerscope
