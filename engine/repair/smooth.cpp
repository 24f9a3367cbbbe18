#include "engine/repair/smooth.h"

#include "engine/precision/roles.h"
#include "engine/shipping/shipping.h"
#include "model/graph/model_format.h"
#include "model/writing/integer_rules.h"
#include "model/writing/lowering.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <set>

namespace layerscope {
namespace {

/// A node is added only where the median channel would gain two bits.
constexpr double leastUnevenness = 4;

/// A float tensor that is rounded on its way into products.
struct Site {
    /// The nodes that read it to that end: quantizers, or products that round it themselves.
    std::set<int> entries;
    std::vector<int> products;
    /// By channel.
    std::vector<Interval> extremes;
};

/// `noIndex` unless the product's data comes from a float tensor that is rounded for products alone.
int entryOf(const Survey& survey, int product)
{
    const Graph& graph = survey.shipped.graph();
    const auto codesOf = [&](int node) {
        return codesBehind(graph, graph.nodes[node].input(graph.nodes[node].facts.data));
    };
    const int codes = codesOf(product);
    const int maker = graph.tensors[codes].producer;
    if (maker == noIndex ||
        !(graph.nodes[maker].facts.quantizes() || graph.nodes[maker].facts.kind == OpKind::DynamicQuantize))
        return survey.shipped.quantizesInRun(product) ? product : noIndex;
    const auto takesItAsData = [&](int reader) {
        const auto found = survey.products.find(reader);
        return found != survey.products.end() && codesOf(reader) == codes && found->second.layout &&
               graph.nodes[reader].facts.kind == OpKind::MatrixProduct;
    };
    const bool isForProducts =
        std::ranges::all_of(readersOf(graph, codes, Past::Conversions), takesItAsData) &&
        std::ranges::none_of(graph.outputs, [&](int output) { return codesBehind(graph, output) == codes; });
    return isForProducts && survey.shipped.storage[graph.nodes[maker].input(0)].isExact() ? maker : noIndex;
}

/// By the float tensor.
std::map<int, Site> findSites(const Survey& survey)
{
    std::map<int, Site> sites;
    for (const auto& [node, product] : survey.products) {
        const bool isMatrix = survey.shipped.graph().nodes[node].facts.kind == OpKind::MatrixProduct;
        const int entry = isMatrix && product.layout ? entryOf(survey, node) : noIndex;
        const std::span<const ChannelSums> channels = survey.channelsOf(product.input);
        if (entry == noIndex || std::ssize(channels) != product.layout->inputs())
            continue;
        Site& site = sites[survey.shipped.graph().nodes[entry].input(0)];
        site.entries.insert(entry);
        site.products.push_back(node);
        site.extremes.clear();
        std::ranges::transform(channels, std::back_inserter(site.extremes), &ChannelSums::extremes);
    }
    return sites;
}

/// What each channel is divided by. Empty if they are even enough.
std::vector<float> divisorsFor(const Site& site, const RepairedModel& repaired, const Survey& survey, double strength)
{
    std::vector<double> reaches;
    std::ranges::transform(site.extremes, std::back_inserter(reaches), &Interval::reach);
    std::vector<double> sorted = reaches;
    std::ranges::sort(sorted);
    const double median = sorted[sorted.size() / 2];
    if (!(median > 0) || sorted.back() < leastUnevenness * median)
        return {};
    std::vector<double> weights(reaches.size());
    for (const int node : site.products) {
        const std::span<const float> values = repaired.floatWeights.at(node).values.values<float>();
        survey.products.at(node).layout.value().forEach([&](std::int64_t element, std::int64_t, std::int64_t input) {
            weights[input] = std::max<double>(weights[input], std::abs(values[element]));
        });
    }
    std::vector<float> divisors;
    for (std::size_t channel = 0; channel < reaches.size(); ++channel) {
        // A channel that was small on these few inputs may not be on the next.
        const double divisor =
            std::pow(std::max(reaches[channel], median), strength) / std::pow(weights[channel], 1 - strength);
        divisors.push_back(std::isnormal(static_cast<float>(divisor)) ? static_cast<float>(divisor) : 1);
    }
    return divisors;
}

void moveIntoWeights(const Site& site, const std::vector<float>& divisors, const Survey& survey, RepairedModel& made,
                     Edits& edits)
{
    for (const int node : site.products) {
        const SurveyedProduct& product = survey.products.at(node);
        Tensor& real = made.floatWeights.at(node).values;
        real = real.clone();
        const std::span<float> values = real.writable<float>();
        product.layout.value().forEach(
            [&](std::int64_t element, std::int64_t, std::int64_t input) { values[element] *= divisors[input]; });
        const bool isPerChannel = product.rules.isPerChannel || made.recipe.perChannel.contains(node);
        edits.setWeights(node, {weightCodes(real, product.rules, isPerChannel), {}, product.real.channelAxis});
    }
    const double headroom = 1 + 1 / static_cast<double>(survey.inputCount);
    Interval range;
    for (std::size_t channel = 0; channel < divisors.size(); ++channel) {
        const double factor = headroom / divisors[channel];
        range.include({site.extremes[channel].lowest * factor, site.extremes[channel].highest * factor});
    }
    for (const ScaleGroup& group : survey.scaleGroups) {
        if (site.entries.contains(edits.graph().tensors[group.tensors.front()].producer))
            setRange(edits, group, range);
    }
}

void addDivision(Model& model, int tensor, const Site& site, std::vector<float> divisors)
{
    Graph& graph = model.graphs.front();
    const IntegerRules& rules = *model.format->integerRules;
    std::ranges::transform(divisors, divisors.begin(), [](float divisor) { return 1 / divisor; });
    const int factors = addTensor(graph, tensor, "smoothing", Tensor::of({std::ssize(divisors)}, divisors));
    const int divided = addTensor(graph, tensor, "smoothed");
    graph.tensors[divided].declaredShape = graph.tensors[tensor].declaredShape;
    graph.nodes.push_back({.op = std::string(rules.multiplication),
                           .version = rules.multiplicationVersion,
                           .inputs = {tensor, factors},
                           .outputs = {divided}});
    for (const int entry : site.entries)
        graph.nodes[entry].inputs.front() = divided;
}

} // namespace

std::optional<RepairedModel> smoothed(const RepairedModel& repaired, const Survey& survey, double strength,
                                      const std::stop_token& stop)
{
    RepairedModel made = repaired;
    Edits edits = asShipped(*repaired.model, survey.shipped.execution);
    const std::map<int, Site> sites = findSites(survey);
    std::map<int, std::vector<float>> divisors;
    std::set<int> products;
    for (const auto& [tensor, site] : sites) {
        throwIfCancelled(stop);
        const bool isEqualized = repaired.equalized.contains(tensor);
        if (std::vector<float> own = divisorsFor(site, repaired, survey, strength); !own.empty() && !isEqualized) {
            moveIntoWeights(site, own, survey, made, edits);
            products.insert(site.products.begin(), site.products.end());
            divisors[tensor] = std::move(own);
        }
    }
    if (products.empty())
        return {};
    Model model = *shippedModel(edits);
    for (const auto& [tensor, own] : divisors)
        addDivision(model, tensor, sites.at(tensor), own);
    connect(model);
    made.model = std::make_shared<const Model>(std::move(model));
    made.changes.push_back(changeOf(Remedy::Smooth, products));
    return made;
}

} // namespace layerscope
