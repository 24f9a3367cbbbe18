#include "engine/shipping/quantized_model.h"

#include "engine/precision/roles.h"
#include "engine/shipping/coded_operands.h"
#include "engine/shipping/shipping.h"
#include "engine/shipping/weight_rules.h"
#include "model/graph/model_format.h"
#include "model/writing/codes.h"
#include "model/writing/lowering.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

namespace layerscope {
namespace {

bool isFinite(const Tensor& real)
{
    return std::ranges::all_of(real.values<float>(), [](float value) { return std::isfinite(value); });
}

/// For each tensor, whether it follows from the values of the inputs. Sizes may be computed in floats too, and must
/// not be rounded.
std::vector<bool> findDataTensors(const Edits& edits)
{
    const Graph& graph = edits.graph();
    std::vector<bool> isData(graph.tensors.size());
    for (const int input : graph.inputs)
        isData[input] = true;
    for (const int index : edits.inlining->bodies.front().order) {
        const Node& node = graph.nodes[index];
        const bool readsData =
            std::ranges::any_of(node.operands(), [&](int in) { return in != noIndex && isData[in]; });
        for (const int output : node.outputs) {
            if (output != noIndex)
                isData[output] =
                    node.facts.kind == OpKind::ReadVariable || (readsData && node.facts.kind != OpKind::ReadShape);
        }
    }
    return isData;
}

/// Quantizes the main graph as a converter does.
class Quantizer {
public:
    Quantizer(Edits edits, const Scheme& scheme, Calibrated calibrated)
        : m_edits(std::move(edits)), m_graph(m_edits.shadow->main()), m_rules(*m_edits.model->format->integerRules),
          m_scheme(scheme), m_calibrated(std::move(calibrated)), m_isData(findDataTensors(m_edits)),
          m_sets(m_graph.tensors.size())
    {
        if (m_rules.prefersUnsigned && scheme.symmetry == Symmetry::Asymmetric)
            m_type = scheme.type == ElementType::Int8 ? ElementType::UInt8 : ElementType::UInt16;
    }

    ModelPtr quantized()
    {
        for (const int node : m_edits.inlining->bodies.front().order)
            findKernel(node);
        chooseStorage();
        for (const auto& [node, kernel] : m_kernels)
            quantizeWeights(node);
        require(std::ranges::any_of(m_edits.storage, &Storage::hasSteps),
                "none of its operators has an integer kernel");

        // In these edits a node between codes is emulated, so it takes its constants in any form.
        Model model = *shippedModel(m_edits);
        for (const auto& [node, kernel] : m_kernels)
            quantizeConstants(model.graphs.front(), node, kernel);
        connect(model);
        return readBack(model);
    }

private:
    /// Subgraphs stay in float, and so do the tensors around them that they read directly.
    bool mayBeCodes(int tensor) const
    {
        const auto range = m_calibrated.ranges.find(tensor);
        if (range == m_calibrated.ranges.end() || range->second.empty() || !m_isData[tensor])
            return false;
        return std::ranges::none_of(m_edits.inlining->bodies | std::views::drop(1),
                                    [&](const Body& body) { return std::ranges::binary_search(body.tensors, tensor); });
    }

    Tensor constantAt(int tensor) const
    {
        const Tensor value = tensor != noIndex && m_edits.isFixed[tensor]
                                 ? valueOrConstant(m_graph, m_calibrated.values, tensor)
                                 : Tensor();
        return value.type() == ElementType::Float32 ? value : Tensor();
    }

    /// The positions of the float inputs that the node computes with, but for weights and their bias.
    std::vector<std::size_t> operandsOf(int index) const
    {
        const Node& node = m_graph.nodes[index];
        const bool hasWeights = realWeights(m_edits, m_calibrated.values, index).has_value();
        std::vector<std::size_t> positions;
        for (std::size_t position = 0; position < std::min(node.inputs.size(), node.facts.firstSetting); ++position) {
            const int input = node.inputs[position];
            if (position != node.facts.bias && !(hasWeights && position == node.facts.weights) &&
                (m_calibrated.ranges.contains(input) || constantAt(input)))
                positions.push_back(position);
        }
        return positions;
    }

    /// The tensor that the node's result is rounded in: its own, or that of the clamp which follows it.
    int roundedOutput(int output) const
    {
        const std::vector<int>& readers = m_graph.tensors[output].consumers;
        const bool folds =
            m_rules.foldsClamps && readers.size() == 1 && std::ranges::count(m_graph.outputs, output) == 0 &&
            roleOf(m_graph.nodes[readers.front()]) == Role::Clamps && m_graph.nodes[readers.front()].input(0) == output;
        return folds ? m_graph.nodes[readers.front()].output() : output;
    }

    void findKernel(int index)
    {
        const Node& node = m_graph.nodes[index];
        const std::optional<IntegerKernel> kernel = m_rules.kernelOf(m_graph, node, m_type);
        if (!kernel)
            return;
        std::vector<int> tensors;
        Interval constants;
        for (const std::size_t position : operandsOf(index)) {
            const Tensor constant = constantAt(node.inputs[position]);
            if (constant && !isFinite(constant))
                return;
            if (constant)
                constants.include(extremesOf(constant));
            else
                tensors.push_back(node.inputs[position]);
        }
        for (const int output : node.outputs) {
            if (m_calibrated.ranges.contains(output))
                tensors.push_back(kernel->sharesScale ? output : roundedOutput(output));
        }
        if (tensors.empty() || !std::ranges::all_of(tensors, [&](int tensor) { return mayBeCodes(tensor); }))
            return;

        m_kernels[index] = *kernel;
        if (kernel->fixedOutput)
            m_fixedSteps[node.output()] = kernel->fixedOutput;
        if (kernel->sharesScale) {
            m_calibrated.ranges[tensors.front()].include(constants);
            for (const int tensor : tensors)
                m_sets.join(tensors.front(), tensor);
        }
        // Moving or choosing values is no reason to round them.
        if (roleOf(node) == Role::AveragePools || (!kernel->sharesScale && roleOf(node) != Role::Decides))
            m_wanted.insert(tensors.begin(), tensors.end());
    }

    Storage covering(const Interval& range) const
    {
        Storage storage = storageCovering(range, m_scheme.type, m_scheme.symmetry);
        if (m_rules.prefersUnsigned && m_scheme.symmetry != Symmetry::Asymmetric)
            return storage;
        return {m_type, stepsMovedTo(m_type, {storage.type, {}, storage.quantization})};
    }

    void chooseStorage()
    {
        std::map<int, Interval> ranges;
        for (const auto& [tensor, range] : m_calibrated.ranges)
            ranges[m_sets.of(tensor)].include(range);
        std::map<int, Storage> storages;
        for (const int tensor : m_wanted)
            storages.try_emplace(m_sets.of(tensor), covering(ranges[m_sets.of(tensor)]));
        for (const auto& [tensor, steps] : m_fixedSteps) {
            const Storage fixed{m_type, steps};
            const Interval& range = ranges[m_sets.of(tensor)];
            const bool keepsScheme = !m_rules.prefersUnsigned || m_scheme.symmetry == Symmetry::Asymmetric;
            if (keepsScheme && keepsToLimits(range.lowest, range.highest, fixed.range().lowest,
                                             fixed.range().highest + steps->scale()))
                storages[m_sets.of(tensor)] = fixed;
        }
        for (const auto& [tensor, range] : m_calibrated.ranges) {
            if (const auto storage = storages.find(m_sets.of(tensor)); storage != storages.end())
                m_edits.setStorage(tensor, storage->second);
        }
    }

    void quantizeWeights(int index)
    {
        std::optional<Weights> weights = realWeights(m_edits, m_calibrated.values, index);
        if (!weights || !isFinite(weights->values))
            return;
        const bool mayBePerChannel = m_rules.productOf(m_graph, m_graph.nodes[index], m_scheme.type).mayBePerChannel;
        const WeightRules rules{.type = bitsOf(m_scheme.type) > bitsOf(m_rules.widestWeights) ? m_rules.widestWeights
                                                                                              : m_scheme.type,
                                .channelAxis = weights->channelAxis,
                                .hasPowersOfTwo = m_scheme.symmetry == Symmetry::PowerOfTwo};
        weights->values = weightCodes(weights->values, rules, m_scheme.perChannel && mayBePerChannel);
        m_edits.setWeights(index, std::move(*weights));
    }

    void quantizeConstants(Graph& graph, int index, const IntegerKernel& kernel) const
    {
        const Node& node = m_graph.nodes[index];
        const bool isBetweenCodes =
            node.output() != noIndex &&
            (m_edits.storage[node.output()].hasSteps() || m_edits.storage[roundedOutput(node.output())].hasSteps());
        if (!isBetweenCodes || !graph.nodes[index].emulation)
            return;
        for (const std::size_t position : operandsOf(index)) {
            const Tensor constant = constantAt(node.inputs[position]);
            if (!constant || constant.count() == 0)
                continue;
            const Storage storage =
                kernel.sharesScale ? m_edits.storage[node.output()] : covering(extremesOf(constant));
            graph.nodes[index].inputs[position] =
                addTensor(graph, node.inputs[position], "codes", store(constant, storage, m_edits.model->format->ties));
        }
    }

    Edits m_edits;
    const Graph& m_graph;
    const IntegerRules& m_rules;
    const Scheme& m_scheme;
    /// Of the computed tensors.
    ElementType m_type = m_scheme.type;
    Calibrated m_calibrated;
    std::vector<bool> m_isData;
    /// By node.
    std::map<int, IntegerKernel> m_kernels;
    /// The rest is of tensors: those that share a scale, those that a kernel needs as codes, and fixed ranges.
    DisjointSets m_sets;
    std::set<int> m_wanted;
    std::map<int, QuantizationPtr> m_fixedSteps;
};

} // namespace

ModelPtr quantizedModel(const Model& floatModel, const Scheme& scheme, const InputSet& inputs, const Progress& progress)
{
    const ModelFormat& format = *floatModel.format;
    require(format.integerRules != nullptr, "{} models cannot be written", format.name);
    require(isInteger(scheme.type), "a model can be quantized to int8 or int16, but not to {}", nameOf(scheme.type));
    require(scheme.activations == Activations::Rounded,
            "a scheme that leaves the activations in float can be simulated, but only a converter can write it; repair "
            "the converter's file with --reference");
    format.integerRules->requireScheme(floatModel, scheme.type, scheme.symmetry == Symmetry::Asymmetric,
                                       scheme.perChannel);
    Edits edits = inFloat(asShipped(floatModel, {}));
    Calibrated calibrated = calibrate(edits, scheme, inputs, progress);
    return Quantizer(std::move(edits), scheme, std::move(calibrated)).quantized();
}

} // namespace layerscope
