#include "engine/compare/probes.h"

#include "engine/compare/masked_values.h"
#include "engine/precision/roles.h"
#include "engine/runtime/executor.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace layerscope {
namespace {

/// For each node of the main graph, whether it makes a discrete choice, follows one, or could not run.
std::vector<bool> findNodesPastJudging(const ComparisonPlan& plan, const Tensors& values)
{
    const Graph& graph = plan.subject.shadow->main();
    std::vector<bool> isPast(graph.nodes.size());
    for (const int index : plan.inlining().bodies.front().order) {
        const Node& node = graph.nodes[index];
        const auto comesFromPast = [&](int tensor) {
            return tensor != noIndex && graph.tensors[tensor].producer != noIndex &&
                   isPast[graph.tensors[tensor].producer];
        };
        const auto isMissing = [&](int tensor) {
            return tensor != noIndex && !values[tensor] && !plan.subject.isUnitless[tensor];
        };
        isPast[index] = roleOf(node) == Role::Decides || std::ranges::any_of(node.operands(), comesFromPast) ||
                        std::ranges::any_of(node.outputs, isMissing);
    }
    return isPast;
}

/// Goes back from an output to the last layer that computes something that can be judged; `noIndex` if none does.
int probeBehind(const ComparisonPlan& plan, const Tensors& values, int tensor)
{
    const Graph& graph = plan.subject.shadow->main();
    while (tensor != noIndex && graph.tensors[tensor].producer != noIndex && !plan.subject.isFixed[tensor]) {
        const Layer& layer = plan.layers.of(graph.tensors[tensor].producer);
        const Node& node = graph.nodes[layer.node];
        const Role role = roleOf(node);
        const auto output = std::ranges::find(layer.outputs, tensor, &LayerOutput::measured);
        const int measured = output == layer.outputs.end() ? layer.outputs.front().measured : tensor;
        const int source = node.input(0);
        const bool isFirst = source == noIndex || graph.tensors[source].producer == noIndex;
        const bool passesOn = role == Role::Converts || role == Role::Moves || role == Role::Squashes;
        if ((isFirst || !passesOn) && plan.isPaired(measured))
            return holdsReals(values[measured]) ? measured : noIndex;
        tensor = source;
    }
    return noIndex;
}

} // namespace

std::vector<int> findProbes(const ComparisonPlan& plan, const Tensors& values)
{
    const Graph& graph = plan.subject.shadow->main();
    const std::vector<bool> isPast = findNodesPastJudging(plan, values);
    std::set<int> probes;
    for (int tensor = 0; tensor < std::ssize(plan.inlining().source.main().tensors); ++tensor) {
        const TensorInfo& info = graph.tensors[tensor];
        const bool isLast = std::ranges::count(graph.outputs, tensor) > 0 ||
                            std::ranges::any_of(info.consumers, [&](int consumer) { return isPast[consumer]; });
        if (isLast && info.producer != noIndex && !isPast[info.producer])
            probes.insert(probeBehind(plan, values, tensor));
    }
    probes.erase(noIndex);
    return {probes.begin(), probes.end()};
}

PartSums errorsOfSlices(const ComparisonPlan& plan, const Tensors& reference, int measured, const Tensor& value)
{
    const Graph& graph = plan.subject.shadow->main();
    const Node& node = graph.nodes[plan.layers.of(graph.tensors[measured].producer).node];
    const Tensor& whole = reference[measured];
    if (roleOf(node) != Role::Concatenates || whole.type() != ElementType::Float32 || whole.rank() == 0)
        return {};
    const std::size_t axis = unsignedAxis(whole.rank(), node.attributes.integer("axis"));
    const PartSums along = errorsAlong(whole, value, static_cast<int>(axis));
    PartSums slices;
    std::size_t first = 0;
    for (const int input : node.inputs) {
        const Tensor part = input == noIndex ? Tensor() : valueOrConstant(graph, reference, input);
        if (part.rank() != whole.rank() || first + part.shape()[axis] > along.size())
            return {};
        slices.push_back(sumOf(std::span(along).subspan(first, part.shape()[axis])));
        first += part.shape()[axis];
    }
    return slices;
}

void OutputNoise::add(const ComparisonPlan& plan, const Tensors& reference, const Tensors& values)
{
    for (const int probe : plan.probes) {
        if (!values[probe] || !reference[probe])
            continue;
        const Tensor value = realValues(values[probe]);
        const PartSums slices = errorsOfSlices(plan, reference, probe, value);
        const MaskedValues masked(plan, probe, reference);
        addParts(m_sums[probe], slices.empty()
                                    ? PartSums{errorBetween(masked.without(reference[probe]), masked.without(value))}
                                    : slices);
    }
}

OutputNoise& OutputNoise::operator+=(const OutputNoise& other)
{
    for (const auto& [probe, parts] : other.m_sums)
        addParts(m_sums[probe], parts);
    return *this;
}

std::optional<double> OutputNoise::sqnrDb() const
{
    double ratios = 0;
    int count = 0;
    for (const auto& [probe, parts] : m_sums) {
        for (const ErrorSums& part : parts) {
            if (part.signal != 0) {
                ratios += part.noise / part.signal;
                ++count;
            }
        }
    }
    return count == 0 ? std::nullopt : std::optional(-10 * std::log10(ratios / count));
}

} // namespace layerscope
