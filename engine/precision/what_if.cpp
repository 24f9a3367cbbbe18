#include "engine/precision/what_if.h"

#include "engine/precision/block_quantization.h"
#include "engine/precision/roles.h"
#include "model/base/text.h"
#include "model/graph/node_numbers.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace layerscope {
namespace {

/// The computed tensors that a layer reads and writes, as they are stored.
std::vector<int> storedTensorsOf(const Edits& edits, const Layer& layer)
{
    std::vector<int> tensors;
    for (const int input : edits.shadow->main().nodes[layer.node].inputs) {
        if (input != noIndex && !edits.isFixed[input])
            tensors.push_back(codesBehind(edits.graph(), input));
    }
    for (const LayerOutput& output : layer.outputs)
        tensors.push_back(output.measured);
    return tensors;
}

Storage changedStorage(const Storage& storage, const Interval& range, Change change)
{
    if (change == Change::Float)
        return {};
    if (change == Change::Int16)
        return storageCovering(range, ElementType::Int16, Symmetry::Symmetric);
    const bool isSymmetric = storage.quantization->zeroPoint() == 0 && isSignedInteger(storage.type);
    // A range on both sides of zero keeps the type signed.
    return isSymmetric ? storageCovering({-range.reach(), range.reach()}, storage.type, Symmetry::Symmetric)
                       : storageCovering(range, storage.type, Symmetry::Asymmetric);
}

/// With all that shares its scale. Gives whether there was anything to change.
bool changeTensor(Edits& edits, const Layers& layers, const EditBasis& basis, int changed, Change change)
{
    const Storage storage = edits.storage[changed];
    if (storage.isExact() || (change != Change::Float && !storage.hasSteps()))
        return false;
    const std::vector<int> tensors = tensorsSharingScale(edits, layers, changed);
    Interval range;
    for (const int tensor : tensors) {
        if (const auto found = basis.ranges.find(tensor); found != basis.ranges.end())
            range.include(found->second);
    }
    require(change == Change::Float || !range.empty(), "the reference has no values to take a range from");
    for (const int tensor : tensors)
        edits.setStorage(tensor, changedStorage(storage, range, change));
    return true;
}

bool changeOutputs(Edits& edits, const Layers& layers, const EditBasis& basis, const Layer& layer, Change change)
{
    bool changed = false;
    for (const LayerOutput& output : layer.outputs)
        changed = changeTensor(edits, layers, basis, output.measured, change) || changed;
    return changed;
}

void changeInputs(Edits& edits, const Layers& layers, const EditBasis& basis, Change change)
{
    require(change != Change::Requantize && change != Change::PerChannel, "the input has no weights");
    bool changed = false;
    for (const int input : edits.graph().inputs)
        changed = changeTensor(edits, layers, basis, input, change) || changed;
    require(changed, "the model takes no quantized input; name the node that quantizes it");
}

bool changeWeights(Edits& edits, const EditBasis& basis, int node, Change change)
{
    const auto original = basis.floatWeights.find(node);
    const auto stored = basis.storedWeights.find(node);
    if (original == basis.floatWeights.end() || stored == basis.storedWeights.end())
        return false;
    Weights weights = original->second;
    const Tensor& codes = stored->second.values;
    const bool keepsBits = change == Change::Requantize || change == Change::PerChannel;
    const QuantizationPtr& steps = codes.quantization();
    if (keepsBits && steps && steps->blockSize > 0) {
        require(change == Change::Requantize, "its weights have a scale for each block, which is finer");
        weights.values = quantizeBlocks(weights.values, blockSchemeOf(codes));
    } else if (change != Change::Float && steps) {
        const bool perChannel = change == Change::PerChannel || !steps->isPerTensor();
        const ElementType sameWidth = isSignedInteger(codes.type()) ? codes.type() : ElementType::Int8;
        weights.values =
            quantizeWeights(weights.values, change == Change::Int16 ? ElementType::Int16 : sameWidth,
                            Symmetry::Symmetric, perChannel ? std::optional(weights.channelAxis) : std::nullopt);
    }
    if (keepsBits && edits.quantizesInRun(node))
        edits.roundsData.insert(node);
    else
        edits.roundsData.erase(node);
    edits.setWeights(node, std::move(weights));
    return true;
}

void changeLayer(Edits& edits, const Layers& layers, const EditBasis& basis, const Layer& layer, Change change)
{
    if (change == Change::Requantize || change == Change::PerChannel) {
        require(basis.storedWeights.contains(layer.node), "it has no weights");
        require(changeWeights(edits, basis, layer.node, change),
                "its weights before quantization are not known; compare with a float twin that has them");
    } else if (change == Change::Recalibrate) {
        require(changeOutputs(edits, layers, basis, layer, change), "its output is not quantized");
    } else {
        changeOutputs(edits, layers, basis, layer, change);
        changeWeights(edits, basis, layer.node, change);
        if (change == Change::Float && !edits.isFixed[layer.outputs.front().tensor])
            edits.isEmulated[layer.node] = true;
    }
}

/// Raising a node that runs subgraphs raises each of their layers that the reference has values for.
void raiseInside(Edits& edits, const Layers& layers, const EditBasis& basis, int caller, Change change)
{
    std::vector<int> graphs = edits.graph().nodes[caller].subgraphs;
    for (std::size_t next = 0; next < graphs.size(); ++next) { // NOLINT(modernize-loop-convert): it grows
        for (const std::size_t index : edits.inlining->bodies[graphs[next]].layers) {
            const Layer& layer = layers.all[index];
            std::ranges::copy_if(edits.graph().nodes[layer.node].subgraphs, std::back_inserter(graphs),
                                 [&](int graph) { return std::ranges::count(graphs, graph) == 0; });
            const auto range =
                layer.outputs.empty() ? basis.ranges.end() : basis.ranges.find(layer.outputs[0].measured);
            if (range != basis.ranges.end() && !range->second.empty())
                changeLayer(edits, layers, basis, layer, change);
        }
    }
}

} // namespace

std::vector<int> tensorsSharingScale(const Edits& edits, const Layers& layers, int tensor)
{
    const Graph& graph = edits.graph();
    std::vector<int> found{tensor};
    std::set<int> visitedLayers;
    const auto add = [&](int other) {
        if (edits.storage[other] == edits.storage[tensor] && !edits.isFixed[other] &&
            std::ranges::count(found, other) == 0)
            found.push_back(other);
    };
    const auto visit = [&](int node) {
        if (node == noIndex || !passesScaleOn(roleOf(edits.shadow->main().nodes[layers.of(node).node])) ||
            !visitedLayers.insert(layers.indexOfNode[node]).second)
            return;
        std::ranges::for_each(storedTensorsOf(edits, layers.of(node)), add);
    };
    for (std::size_t next = 0; next < found.size(); ++next) { // NOLINT(modernize-loop-convert): it grows
        const int stored = found[next];
        visit(graph.tensors[stored].producer);
        for (auto [link, end] = edits.inlining->handedOver.equal_range(stored); link != end; ++link) {
            if (!edits.storage[tensor].isExact())
                add(link->second);
        }
        for (const int consumer : graph.tensors[stored].consumers) {
            visit(consumer);
            const std::vector<int>& results = graph.nodes[consumer].outputs;
            if (!results.empty() && results[0] != noIndex && codesBehind(graph, results[0]) == stored)
                std::ranges::for_each(graph.tensors[results[0]].consumers, visit);
        }
    }
    std::ranges::sort(found, {}, [&](int member) {
        const int producer = graph.tensors[member].producer;
        if (producer != noIndex)
            return layers.indexOfNode[producer];
        // A loop's input has its scale from whatever computes it.
        return edits.inlining->tensorIds[member].graph == 0 ? noIndex : std::numeric_limits<int>::max();
    });
    return found;
}

void excludeFromQuantization(Edits& edits, const Layers& layers, const EditBasis& basis, const std::set<int>& nodes)
{
    for (const int node : nodes) {
        changeWeights(edits, basis, node, Change::Float);
        for (const LayerOutput& output : layers.of(node).outputs) {
            const std::vector<int> readers = readersOf(edits.shadow->main(), output.measured, Past::Conversions);
            if (std::ranges::all_of(readers, [&](int reader) { return nodes.contains(reader); }))
                edits.setStorage(output.measured, {});
        }
    }
}

void checkWhatIfs(const Inlining& inlining, const std::vector<WhatIf>& whatIfs)
{
    for (const WhatIf& whatIf : whatIfs) {
        for (const NodeId id : whatIf.nodes)
            naming(fmt::format("cannot try \"{}\"", whatIf.text()), [&] { inlining.nodeAt(id); });
    }
}

void applyWhatIf(Edits& edits, const Layers& layers, const EditBasis& basis, const WhatIf& whatIf)
{
    const std::string subject = fmt::format("cannot try \"{}\"", whatIf.text());
    if (whatIf.ofInputs)
        naming(subject, [&] { changeInputs(edits, layers, basis, whatIf.change); });
    for (const NodeId id : whatIf.nodes) {
        const Layer& layer = layers.of(naming(subject, [&] { return edits.inlining->nodeAt(id); }));
        naming(fmt::format("{} on {}", subject, layerLabel(edits.inlining->source, id)), [&] {
            require(!layer.outputs.empty(), "it has no output");
            changeLayer(edits, layers, basis, layer, whatIf.change);
            if (whatIf.change == Change::Float || whatIf.change == Change::Int16)
                raiseInside(edits, layers, basis, layer.node, whatIf.change);
        });
    }
}

} // namespace layerscope
