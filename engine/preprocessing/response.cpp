#include "engine/preprocessing/response.h"

#include "engine/precision/float_shadow.h"
#include "engine/precision/roles.h"
#include "engine/tensors/error_sums.h"
#include "model/tensor/axes.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace layerscope {
namespace {

constexpr std::int64_t leastPositions = 9;
/// A dead channel counts as this share of the typical one.
constexpr double smallestChannel = 0.05;
/// One broken layer must not outweigh the others.
constexpr double mostBits = 2;
/// These feel the input most, and so count as much as all layers together.
constexpr std::size_t earlyLayers = 4;

bool isFloats(const Tensor& value)
{
    return value && value.type() == ElementType::Float32 && value.count() > 0;
}

double meanOf(std::span<const double> values)
{
    return values.empty() ? 0 : std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

double unevennessOf(const PartSums& channels)
{
    const double typical = sumOf(channels).signal / static_cast<double>(channels.size());
    if (!(typical > 0))
        return -std::log(smallestChannel);
    std::vector<double> sizes;
    for (const ErrorSums& channel : channels)
        sizes.push_back(std::log(std::max(std::sqrt(channel.signal / typical), smallestChannel)));
    const double mean = meanOf(sizes);
    for (double& size : sizes)
        size = std::pow(size - mean, 2);
    return std::sqrt(meanOf(sizes));
}

/// Pools the first feature map over the pictures.
class FirstMap {
public:
    void add(const Tensor& map, int axis)
    {
        Tensor ones = Tensor::uninitialized({ElementType::Float32, map.shape()});
        std::ranges::fill(ones.writable<float>(), 1.0F);
        addParts(m_sums, errorsAlong(map, ones, axis));
        m_saturated += std::ranges::count(map.values<float>(), static_cast<float>(extremesOf(map).highest));
    }

    void describe(Response& response) const
    {
        std::vector<double> variances;
        for (const ErrorSums& sums : m_sums)
            variances.push_back(std::max(sums.signal / sums.energy - std::pow(sums.product / sums.energy, 2), 0.0));
        response.spread = std::sqrt(meanOf(variances));
        response.saturatedShare = m_sums.empty() ? 0 : static_cast<double>(m_saturated) / sumOf(m_sums).energy;
    }

private:
    PartSums m_sums;
    std::int64_t m_saturated = 0;
};

void describeFill(const Graph& graph, const std::vector<int>& tensors, const std::vector<Interval>& reached,
                  Response& response)
{
    std::vector<double> excess;
    std::vector<double> shortfall;
    for (std::size_t index = 0; index < tensors.size(); ++index) {
        if (reached[index].empty())
            continue;
        const Interval range = storageOf(graph.tensors[tensors[index]]).range();
        // An end that is near zero says nothing of the scale.
        const double least = range.width() / 8;
        const double share = std::max({reached[index].highest / std::max(range.highest, least),
                                       reached[index].lowest / std::min(range.lowest, -least), 0.0});
        const double bits = std::clamp(std::log2(share), -mostBits, mostBits);
        excess.push_back(std::max(bits, 0.0));
        shortfall.push_back(std::max(-bits, 0.0));
    }
    const auto weighted = [](std::span<const double> bits) {
        return (meanOf(bits) + meanOf(bits.first(std::min(bits.size(), earlyLayers)))) / 2;
    };
    response.excessBits = weighted(excess);
    response.shortfallBits = weighted(shortfall);
}

std::vector<float> probabilitiesOf(const Tensor& output)
{
    if (!isFloats(output) || output.rank() == 0 || output.count() != std::ranges::max(output.shape()))
        return {};
    std::vector<float> scores(output.values<float>().begin(), output.values<float>().end());
    const auto [least, most] = std::ranges::minmax(scores);
    if (least >= 0 && most <= 1)
        return scores;
    for (float& score : scores)
        score = std::exp(score - most);
    const float sum = std::reduce(scores.begin(), scores.end());
    for (float& score : scores)
        score /= sum;
    return scores;
}

} // namespace

Responder::Responder(const Model& model, int graph, int threads, std::stop_token stop)
    : m_model(withInheritedScales(model)), m_graph(graph), m_stop(std::move(stop)),
      m_inFloat(floatShadow(*m_model), {.threads = threads})
{
    const Graph& stored = m_model->graphs[graph];
    const Graph& shadow = m_inFloat.model().graphs[graph];
    const std::vector<bool> isFixed = findFixedTensors(stored);
    const std::vector<Interval> limits = impliedActivations(stored);
    bool isPastWeights = false;
    for (const int index : shadow.order) {
        const Node& node = shadow.nodes[index];
        const int data = roleOf(node) == Role::Weighted ? node.input(node.facts.data) : noIndex;
        if (data != noIndex && !isFixed[data] && std::exchange(isPastWeights, true) &&
            std::ranges::count(m_featureMaps, data) == 0)
            m_featureMaps.push_back(data);
        for (const int output : node.outputs) {
            if (isPastWeights && output != noIndex && !isFixed[output] && roleOf(node) != Role::Squashes &&
                storageOf(stored.tensors[output]).hasSteps() && !std::isfinite(limits[output].highest))
                m_calibrated.push_back(output);
        }
    }
}

Tensors Responder::run(const Sample& sample)
{
    const Graph& shadow = m_inFloat.model().graphs[m_graph];
    const std::vector<Interval> limits = impliedActivations(m_model->graphs[m_graph]);
    Tensors values(shadow.tensors.size());
    for (std::size_t position = 0; position < shadow.inputs.size(); ++position) {
        const bool takesFloats = shadow.tensors[shadow.inputs[position]].type == ElementType::Float32;
        values[shadow.inputs[position]] = takesFloats ? realValues(sample.real[position]) : sample.tensors[position];
    }
    RecurrentState state;
    for (const int node : shadow.order) {
        const Result<NodeResult> result = attempt([&] {
            const NodeId id{m_graph, node};
            return m_inFloat.run(id, m_inFloat.gatherOperands(id, state, [&](int tensor) { return values[tensor]; }),
                                 state, m_stop);
        });
        throwIfCancelled(m_stop);
        // Whoever runs the model next reports why.
        if (!result)
            break;
        for (std::size_t position = 0; position < result->outputs.size(); ++position) {
            if (const int output = shadow.nodes[node].outputs[position]; output != noIndex)
                values[output] = clamped(result->outputs[position], limits[output]);
        }
    }
    return values;
}

Response Responder::respond(const std::vector<Sample>& samples)
{
    const Graph& graph = m_model->graphs[m_graph];
    Response response;
    FirstMap first;
    std::map<int, PartSums> channels;
    std::vector<Interval> reached(m_calibrated.size());
    for (const Sample& sample : samples) {
        const Tensors values = run(sample);
        bool isFirst = true;
        for (const int tensor : m_featureMaps) {
            const Tensor& map = values[tensor];
            const int axis = activationChannelAxis(m_model->format, graph.tensors[tensor], 4);
            if (!isFloats(map) || map.rank() != 4 || map.count() < leastPositions * map.shape()[axis])
                continue;
            addParts(channels[tensor], errorsAlong(map, map, axis));
            if (std::exchange(isFirst, false))
                first.add(map, axis);
        }
        for (std::size_t index = 0; index < reached.size(); ++index) {
            if (isFloats(values[m_calibrated[index]]))
                reached[index].include(extremesOf(values[m_calibrated[index]]));
        }
        response.probabilities.push_back(probabilitiesOf(graph.outputs.empty() ? Tensor() : values[graph.outputs[0]]));
    }
    std::vector<double> unevenness;
    for (const auto& [tensor, sums] : channels) {
        response.isFinite = response.isFinite && std::isfinite(sumOf(sums).signal);
        unevenness.push_back(unevennessOf(sums));
    }
    response.depth = channels.size();
    if (response.isFinite) {
        response.unevenness = meanOf(unevenness);
        first.describe(response);
    }
    describeFill(graph, m_calibrated, reached, response);
    return response;
}

std::optional<double> Responder::agreementDb(const Sample& sample, const Trace& trace)
{
    const Graph& graph = m_model->graphs[m_graph];
    const Tensors values = run(sample);
    const std::vector<bool> isFixed = findFixedTensors(graph);
    std::vector<int> tensors = graph.inputs;
    for (const int node : graph.order)
        std::ranges::copy(graph.nodes[node].outputs, std::back_inserter(tensors));
    for (const int tensor : tensors) {
        if (tensor == noIndex || isFixed[tensor] || !isFloats(values[tensor]))
            continue;
        Tensor traced = trace.find({m_graph, tensor});
        if (traced && !traced.quantization() && traced.type() == graph.tensors[tensor].type)
            traced = traced.withQuantization(graph.tensors[tensor].quantization);
        if (traced && holdsReals(traced) && traced.count() == values[tensor].count())
            return boundedDb(errorBetween(realValues(traced), values[tensor]).sqnrDb());
    }
    return {};
}

} // namespace layerscope
