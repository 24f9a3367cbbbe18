#include "engine/stepping/stream.h"

#include "model/base/error.h"
#include "model/base/text.h"

#include <algorithm>
#include <optional>

namespace layerscope {
namespace {

bool couldCarry(const TensorInfo& output, const TensorInfo& input)
{
    const auto agree = [](std::int64_t a, std::int64_t b) {
        return a == b || a == openDimension || b == openDimension;
    };
    return output.type == input.type && output.shape && input.shape &&
           std::ranges::equal(*output.shape, *input.shape, agree);
}

std::size_t positionAmong(const Graph& graph, const std::vector<int>& tensors, std::string_view name,
                          std::string_view role)
{
    const auto found = std::ranges::find(tensors, findTensor(graph, name));
    require(found != tensors.end(), "\"{}\" is not an {} of the model", name, role);
    return found - tensors.begin();
}

/// "past_key_values.3.key" and "present.3.key" both give ".3.key". No value if the name has none of the words.
std::optional<std::string> placeInCache(const std::string& name, std::initializer_list<std::string_view> words)
{
    for (const std::string_view word : words) {
        if (const std::size_t at = name.find(word); at != std::string::npos)
            return std::string(name).erase(at, word.size());
    }
    return std::nullopt;
}

/// Their shapes say nothing, as a cache grows with every token.
std::vector<FeedBack> cachesByName(const Graph& graph)
{
    std::vector<FeedBack> pairs;
    for (std::size_t input = 0; input < graph.inputs.size(); ++input) {
        const auto place = placeInCache(graph.tensors[graph.inputs[input]].name, {"past_key_values", "past"});
        const auto output = std::ranges::find(graph.outputs, place, [&](int tensor) {
            return placeInCache(graph.tensors[tensor].name, {"present_key_values", "present"});
        });
        if (place && output != graph.outputs.end())
            pairs.push_back({static_cast<std::size_t>(output - graph.outputs.begin()), input});
    }
    return pairs;
}

} // namespace

std::vector<FeedBack> guessFeedBack(const Graph& graph)
{
    std::vector<FeedBack> pairs = cachesByName(graph);
    if (!pairs.empty())
        return pairs;
    for (std::size_t input = 1; input < graph.inputs.size(); ++input) {
        for (std::size_t output = 1; output < graph.outputs.size(); ++output) {
            if (std::ranges::count(pairs, output, &FeedBack::output) == 0 &&
                couldCarry(graph.tensors[graph.outputs[output]], graph.tensors[graph.inputs[input]])) {
                pairs.push_back({output, input});
                break;
            }
        }
    }
    return pairs;
}

FeedBack parseFeedBack(const Graph& graph, std::string_view text)
{
    const auto names = split(text, '=');
    require(names.size() == 2, "\"{}\": expected OUTPUT=INPUT", text);
    return {positionAmong(graph, graph.outputs, names[0], "output"),
            positionAmong(graph, graph.inputs, names[1], "input")};
}

Tensors withFeedBack(Tensors inputs, const Tensors& previousOutputs, const std::vector<FeedBack>& pairs)
{
    for (const FeedBack& pair : pairs)
        inputs.at(pair.input) = previousOutputs.at(pair.output);
    return inputs;
}

} // namespace layerscope
