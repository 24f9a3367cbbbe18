#include "engine/shipping/scale_groups.h"

#include "engine/precision/masks.h"
#include "engine/shipping/coded_operands.h"
#include "engine/shipping/stored_operand.h"
#include "model/graph/model_format.h"
#include "model/writing/codes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace layerscope {
namespace {

/// Goes by all the tensors, as one alone may have a zero point of 0 by chance.
Symmetry symmetryOf(const std::vector<Storage>& storages)
{
    const auto isSymmetric = [](const Storage& storage) { return storage.quantization->zeroPoint() == 0; };
    const auto isSigned = [](const Storage& storage) { return isSignedInteger(storage.type); };
    const auto hasPowerOfTwo = [](const Storage& storage) {
        return std::exp2(std::round(std::log2(storage.quantization->scale()))) == storage.quantization->scale();
    };
    const auto isCentred = [&](const Storage& storage) { return isSymmetric(storage) || storage.range().lowest == 0; };
    if (std::ranges::all_of(storages, hasPowerOfTwo) && std::ranges::all_of(storages, isCentred))
        return Symmetry::PowerOfTwo;
    return std::ranges::all_of(storages, isSymmetric) && std::ranges::any_of(storages, isSigned) ? Symmetry::Symmetric
                                                                                                 : Symmetry::Asymmetric;
}

class Grouper {
public:
    explicit Grouper(const Edits& edits) : m_edits(edits), m_graph(edits.graph()), m_sets(m_graph.tensors.size()) {}

    std::vector<ScaleGroup> groups()
    {
        const Body& body = m_edits.inlining->bodies.front();
        for (const int node : body.order)
            obeyKernel(node);
        for (const std::size_t layer : body.layers)
            keepEqualRanges(m_edits.inlining->layers.all[layer]);

        std::vector<int> tensors = m_graph.inputs;
        for (const int node : body.order) {
            std::ranges::copy(m_graph.nodes[node].inputs, std::back_inserter(tensors));
            std::ranges::copy(m_graph.nodes[node].outputs, std::back_inserter(tensors));
        }
        std::vector<ScaleGroup> groups;
        std::map<int, std::size_t> groupOfSet;
        for (const int tensor : tensors) {
            if (!hasSteps(tensor))
                continue;
            const auto [entry, isNew] = groupOfSet.try_emplace(m_sets.of(tensor), groups.size());
            ScaleGroup& group = isNew ? groups.emplace_back() : groups[entry->second];
            if (std::ranges::count(group.tensors, tensor) > 0)
                continue;
            group.tensors.push_back(tensor);
            group.constants.include(m_constants[tensor]);
            if (group.pinnedBecause.empty())
                group.pinnedBecause = m_pins[tensor];
        }
        chooseSymmetry(groups);
        return groups;
    }

private:
    Storage shipped(int tensor) const { return storageOf(m_graph.tensors[tensor]); }
    bool hasSteps(int tensor) const
    {
        return tensor != noIndex && !m_edits.isFixed[tensor] && shipped(tensor).hasSteps();
    }

    void pin(const std::vector<int>& tensors, int node, std::string_view reason)
    {
        for (const int tensor : tensors)
            m_pins.try_emplace(tensor, fmt::format("{} {}", nodeLabel(m_graph, node), reason));
    }

    void obeyKernel(int index)
    {
        const Node& node = m_graph.nodes[index];
        const CodedOperands coded = codedOperands(m_edits, index);
        if (coded.tensors.empty() || node.facts.kind == OpKind::ReadShape)
            return;
        if (!coded.kernel) {
            pin(coded.tensors, index, whyUnknown(node));
            return;
        }
        if (coded.kernel->fixedOutput)
            pin(node.outputs, index, "has a fixed range");
        if (node.facts.bias != noInput &&
            !(storedOperand(m_graph, index, node.facts.weights) &&
              (node.input(node.facts.bias) == noIndex || storedOperand(m_graph, index, node.facts.bias))))
            pin(node.inputs, index, "has weights or a bias that are computed");
        if (!coded.kernel->sharesScale)
            return;
        if (std::ranges::none_of(node.inputs, [&](int input) { return hasSteps(input); }))
            pin(coded.tensors, index, "looks its values up in a table");
        for (const int tensor : coded.tensors)
            m_sets.join(coded.tensors.front(), tensor);
        for (const std::size_t position : coded.constants) {
            if (const Tensor values = sharedValues(m_graph, node, position, shipped(coded.tensors.front())))
                m_constants[coded.tensors.front()].include(extremesOf(values));
            else
                pin(coded.tensors, index, "shares its range with a constant that cannot be rewritten");
        }
    }

    static std::string_view whyUnknown(const Node& node)
    {
        const OpKind kind = node.facts.kind;
        if (!node.subgraphs.empty())
            return "hands it to a subgraph, or gets it from one";
        if (kind == OpKind::ReadVariable || kind == OpKind::AssignVariable)
            return "keeps it in a variable";
        return kind == OpKind::Recurrent ? "is recurrent, and has scales of its own that follow from it"
                                         : "may ask for these very scales";
    }

    /// A quantizer may have had its reasons, and an accelerator may count on them.
    void keepEqualRanges(const Layer& layer)
    {
        const Node& node = m_graph.nodes[layer.node];
        for (const LayerOutput& output : layer.outputs) {
            if (!hasSteps(output.measured) || node.facts.isProduct())
                continue;
            const Interval range = shipped(output.measured).range();
            if (node.facts.hasFixedRange && std::abs(range.highest - 1) < 0.01 &&
                (range.lowest == 0 || std::abs(range.lowest + 1) < 0.01))
                pin({output.measured}, layer.node, "has a fixed range");
            // A mask gives all that it is added to its own range, and must be able to outweigh each of them.
            if (node.facts.kind == OpKind::Add && range.lowest < maskLimit(0) && mayHoldMask(m_edits, output.measured))
                continue;
            for (const int input : node.inputs) {
                const int stored = input == noIndex ? noIndex : storedInput(m_graph, input);
                if (hasSteps(stored) && !node.facts.hasFixedRange &&
                    haveOneRange(shipped(stored), shipped(output.measured)))
                    m_sets.join(stored, output.measured);
            }
        }
    }

    void chooseSymmetry(std::vector<ScaleGroup>& groups) const
    {
        std::map<int, std::vector<Storage>> byWidth;
        for (const ScaleGroup& group : groups) {
            const Storage storage = shipped(group.tensors.front());
            if (group.pinnedBecause.empty())
                byWidth[bitsOf(storage.type)].push_back(storage);
        }
        std::map<int, Symmetry> symmetries;
        for (const auto& [bits, storages] : byWidth)
            symmetries[bits] = symmetryOf(storages);
        for (ScaleGroup& group : groups)
            group.symmetry = symmetries[bitsOf(m_graph.tensors[group.tensors.front()].type)];
    }

    const Edits& m_edits;
    const Graph& m_graph;
    DisjointSets m_sets;
    /// These two go by tensor.
    std::map<int, std::string> m_pins;
    std::map<int, Interval> m_constants;
};

} // namespace

std::vector<ScaleGroup> scaleGroups(const Edits& edits)
{
    return Grouper(edits).groups();
}

void setRange(Edits& edits, const ScaleGroup& group, const Interval& range)
{
    Interval covered = range;
    for (const int tensor : group.tensors) {
        const Interval& limits = edits.activations[tensor];
        covered = {std::max(covered.lowest, limits.lowest), std::min(covered.highest, limits.highest)};
    }
    covered.include(group.constants);

    // A symmetric range keeps its codes for negative values if it had any, and does not get them otherwise.
    const Storage first = storageOf(edits.graph().tensors[group.tensors.front()]);
    const bool isCentred = group.symmetry != Symmetry::Asymmetric && first.range().lowest < 0;
    const auto highestCode = static_cast<double>(codeRangeOf(first.type).highest - first.quantization->zeroPoint());
    Storage storage = storageCovering(covered, first.type, Symmetry::Asymmetric);
    if (group.symmetry != Symmetry::Asymmetric) {
        const double reach = isCentred ? covered.reach() : covered.highest;
        double scale = reach > 0 ? reach / highestCode : first.quantization->scale();
        if (group.symmetry == Symmetry::PowerOfTwo)
            scale = std::exp2(std::ceil(std::log2(scale * highestCode / (highestCode + 1))));
        storage.quantization = perTensorQuantization(static_cast<float>(scale), first.quantization->zeroPoint());
    }
    for (const int tensor : group.tensors) {
        const ElementType type = edits.graph().tensors[tensor].type;
        edits.setStorage(tensor, {type, stepsMovedTo(type, {storage.type, {}, storage.quantization})});
    }
}

} // namespace layerscope
