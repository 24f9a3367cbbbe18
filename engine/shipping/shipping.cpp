#include "engine/shipping/shipping.h"

#include "engine/precision/edited_model.h"
#include "engine/runtime/shape_inference.h"
#include "engine/shipping/coded_operands.h"
#include "engine/shipping/stored_operand.h"
#include "model/formats/read_model.h"
#include "model/formats/write_model.h"
#include "model/graph/model_file.h"
#include "model/graph/model_format.h"
#include "model/graph/node_numbers.h"
#include "model/writing/codes.h"
#include "model/writing/lowering.h"

#include <algorithm>
#include <map>

namespace layerscope {
namespace {

/// New values for a node's constant inputs, by position.
using Constants = std::map<std::size_t, Tensor>;

/// A kernel with a fixed range gives its own steps. A raised tensor takes those, which saves converting them.
Edits withFixedSteps(Edits edits)
{
    const Graph& graph = edits.graph();
    for (const Node& node : graph.nodes) {
        if (node.output() == noIndex || !node.facts.hasFixedRange)
            continue;
        const Storage raised = edits.storage[node.output()];
        if (!raised.hasSteps() || raised.type == graph.tensors[node.output()].type)
            continue;
        const std::optional<IntegerKernel> kernel =
            edits.model->format->integerRules->kernelOf(graph, node, raised.type);
        const Storage fixed{raised.type, kernel ? kernel->fixedOutput : nullptr};
        const Interval range = raised.range();
        if (!fixed.quantization ||
            !keepsToLimits(range.lowest, range.highest, fixed.range().lowest, fixed.range().highest))
            continue;
        for (int tensor = 0; tensor < std::ssize(edits.storage); ++tensor) {
            if (edits.storage[tensor] == raised && graph.tensors[tensor].type != raised.type)
                edits.setStorage(tensor, fixed);
        }
    }
    return edits;
}

/// Sorts the changed nodes into those that are changed in place and those that stay emulated.
class Shipper {
public:
    explicit Shipper(const Edits& edits)
        : m_edits(edits), m_graph(edits.graph()), m_format(*edits.model->format), m_rest(edits)
    {
    }

    ModelPtr ship()
    {
        for (const int node : m_graph.order) {
            naming("node " + layerLabel(m_edits.inlining->source, m_edits.inlining->nodeIds[node]),
                   [&] { m_graph.nodes[node].facts.isProduct() ? placeProduct(node) : placeOther(node); });
        }
        // A dynamic layer changes its precision as a whole.
        for (const auto& [last, layer] : m_edits.dynamicLayers) {
            for (const int node : layer.nodes()) {
                if (!m_graph.nodes[node].facts.isProduct())
                    m_rest.isEmulated[node] = m_edits.isEmulated[node];
            }
        }

        Model model = *editedModel(m_rest);
        storeScales(model);
        for (const auto& [node, constants] : m_constants) {
            const NodeId id = m_edits.inlining->nodeIds[node];
            for (const auto& [position, value] : constants)
                giveConstant(model.graphs[id.graph], id.node, position, value);
        }
        for (const auto& [node, weights] : m_rest.weights) {
            const NodeId id = m_edits.inlining->nodeIds[node];
            const Node& emulated = model.graphs[id.graph].nodes[id.node];
            if (weights.bias && emulated.facts.bias != noInput && emulated.input(emulated.facts.bias) == noIndex)
                giveConstant(model.graphs[id.graph], id.node, emulated.facts.bias, weights.bias);
        }
        connect(model);
        return std::make_shared<const Model>(std::move(model));
    }

private:
    Storage shipped(int tensor) const { return storageOf(m_graph.tensors[tensor]); }
    bool isChanged(int tensor) const
    {
        return tensor != noIndex && !m_edits.isFixed[tensor] && m_edits.storage[tensor] != shipped(tensor);
    }

    bool keepsTypes(const Node& node) const
    {
        const auto keepsType = [&](int tensor) {
            return !isChanged(tensor) || (m_edits.storage[tensor].type == shipped(tensor).type &&
                                          m_edits.storage[tensor].hasSteps() && shipped(tensor).hasSteps());
        };
        return std::ranges::all_of(node.inputs, keepsType) && std::ranges::all_of(node.outputs, keepsType);
    }

    /// Whether a new range still does the work of the activation that the old one stood in for.
    bool keepsActivation(const Node& node) const
    {
        if (!isChanged(node.output()))
            return true;
        const Interval range = m_edits.storage[node.output()].range();
        const Interval& limits = m_edits.activations[node.output()];
        return keepsToLimits(std::max<double>(range.lowest, node.facts.activation.lowest),
                             std::min<double>(range.highest, node.facts.activation.highest), limits.lowest,
                             limits.highest);
    }

    /// Whether the node's own kernel takes the new scales.
    bool keepsKernel(int index) const
    {
        const Node& node = m_graph.nodes[index];
        if (node.facts.kind == OpKind::ReadShape)
            return true;
        if (!keepsTypes(node) || !keepsActivation(node))
            return false;
        const CodedOperands coded = codedOperands(m_edits, index);
        if (std::ranges::none_of(coded.tensors, [&](int tensor) { return isChanged(tensor); }))
            return true;
        if (!coded.kernel || (coded.kernel->fixedOutput && isChanged(node.output())))
            return false;
        return !coded.kernel->sharesScale || std::ranges::all_of(coded.tensors, [&](int tensor) {
            return m_edits.storage[tensor] == m_edits.storage[coded.tensors.front()];
        });
    }

    /// Whether it reads floats, and yet computes with its weights' codes.
    bool roundsInside(int index) const
    {
        const Node& node = m_graph.nodes[index];
        const auto isNarrow = [&](int tensor) { return tensor != noIndex && !shipped(tensor).isExact(); };
        const bool isWeighted = node.facts.kind >= OpKind::Convolution && node.facts.kind <= OpKind::OtherWeighted;
        return isWeighted && !isNarrow(node.input(node.facts.data)) &&
               (node.facts.scales != OpScales::OfTensors || std::ranges::any_of(node.inputs, isNarrow));
    }

    /// A runtime copies values into a subgraph and out of it, so both sides must hold them alike.
    bool hasLikeBorders(const Node& caller) const
    {
        const auto isAlike = [&](int tensor) {
            const auto [first, end] = m_edits.inlining->handedOver.equal_range(tensor);
            return std::all_of(first, end, [&](const auto& link) {
                return m_edits.storage[tensor] == m_edits.storage[link.second] ||
                       (!isChanged(tensor) && !isChanged(link.second));
            });
        };
        return std::ranges::all_of(caller.subgraphs, [&](int graph) {
            const Body& body = m_edits.inlining->bodies[graph];
            return std::ranges::all_of(body.inputs, isAlike) && std::ranges::all_of(body.outputs, isAlike);
        });
    }

    /// The same as `storedOperand`, but nothing for a constant that lies outside the node's own graph.
    std::optional<StoredOperand> ownOperand(int node, std::size_t position) const
    {
        const NodeId id = m_edits.inlining->nodeIds[node];
        return storedOperand(m_edits.inlining->source.graphs[id.graph], id.node, position);
    }

    void placeOther(int index)
    {
        const Node& node = m_graph.nodes[index];
        if (!m_edits.isEmulated[index] ||
            !(node.subgraphs.empty() ? keepsKernel(index) && !roundsInside(index) : hasLikeBorders(node)))
            return;
        const CodedOperands coded = codedOperands(m_edits, index);
        Constants constants;
        if (coded.kernel && coded.kernel->sharesScale && isChanged(coded.tensors.front())) {
            for (const std::size_t position : coded.constants) {
                const Tensor values = sharedValues(m_graph, node, position, shipped(coded.tensors.front()));
                if (!values || !ownOperand(index, position))
                    return;
                const Tensor codes = m_edits.stored(coded.tensors.front(), values);
                const bool statesSteps = m_graph.tensors[node.inputs[position]].quantization != nullptr;
                constants[position] = statesSteps ? codes : codes.withQuantization({});
            }
        }
        m_constants[index] = std::move(constants);
        m_rest.isEmulated[index] = false;
    }

    void placeProduct(int index)
    {
        const Node& node = m_graph.nodes[index];
        const OpFacts& slots = node.facts;
        if (node.input(slots.data) == noIndex || node.input(slots.weights) == noIndex)
            return;
        const int data = storedInput(m_graph, node.input(slots.data));
        const auto edited = m_edits.weights.find(index);
        const Weights given = edited == m_edits.weights.end() ? Weights() : edited->second;
        const bool keepsSums =
            edited == m_edits.weights.end() && !isChanged(data) && !isChanged(node.input(slots.weights));
        if (keepsSums && !m_edits.isEmulated[index])
            return;
        // With nothing else changed, a node that rounds inside has been asked not to.
        const bool staysItself = keepsKernel(index) && !(keepsSums && roundsInside(index));
        const std::optional<Constants> constants = !staysItself ? std::nullopt
                                                   : keepsSums  ? std::optional(Constants())
                                                                : inPlace(index, given);
        if (constants) {
            m_constants[index] = *constants;
            m_rest.isEmulated[index] = false;
            m_rest.weights.erase(index);
            m_rest.roundsData.erase(index);
            return;
        }
        Node emulated = node;
        emulated.emulation = Emulation();
        const ElementType biasType =
            m_format.integerRules->productOf(m_graph, emulated, m_edits.storage[data].type).biasType;
        m_rest.setWeights(index, fitted(index, given, biasType));
    }

    /// What it is added to the sums as, whatever scale the file states for it.
    Tensor shippedBias(int index) const
    {
        const Graph& shadow = m_edits.shadow->main();
        const std::optional<StoredOperand> bias = storedOperand(shadow, index, shadow.nodes[index].facts.bias);
        return bias ? realValues(valueOf(shadow, *bias)) : Tensor();
    }

    /// With the bias as codes of that type, where the sums have steps. Each has no value if it stays as it is.
    Weights fitted(int index, Weights weights, ElementType biasType) const
    {
        const Node& node = m_graph.nodes[index];
        const Storage& data = m_edits.storage[storedInput(m_graph, node.input(node.facts.data))];
        const Tensor bias = weights.bias ? realValues(weights.bias) : shippedBias(index);
        // Codes must not be left with their old steps: a runtime that fuses the layer would not look at them.
        if (weights.bias ||
            (bias && isInteger(m_graph.tensors[storedInput(m_graph, node.input(node.facts.bias))].type)))
            weights.bias = bias;
        const std::optional<StoredOperand> stored = storedOperand(m_graph, index, node.facts.weights);
        const Tensor codes = weights.values ? weights.values : stored ? valueOf(m_graph, *stored) : Tensor();
        if (!isInteger(biasType) || !data.hasSteps() || !bias || !codes.quantization() || !isInteger(codes.type()))
            return weights;
        const Quantization& steps = *codes.quantization();
        if (!steps.isPerTensor() && (steps.blockSize > 0 || unsignedAxis(codes.rank(), steps.axis) !=
                                                                unsignedAxis(codes.rank(), node.facts.channelAxis)))
            return weights;
        const ProductCodes product = withBiasCodes(codes, bias, data.quantization->scale(), biasType);
        return {product.weights.sharesValuesWith(codes) ? weights.values : product.weights, product.bias};
    }

    /// The given weights in the type that the file has. No value if its kernel would not take them.
    Tensor asStored(int index, const Tensor& given, const ProductRules& rules) const
    {
        const Node& node = m_graph.nodes[index];
        const TensorInfo& stored = m_graph.tensors[storedInput(m_graph, node.input(node.facts.weights))];
        if (!given.quantization() || !stored.quantization)
            return given.type() == stored.type && !given.quantization() && !stored.quantization ? given : Tensor();
        const bool hasNoZeroPoint = roundsInside(index) && node.facts.scales == OpScales::OfTensors;
        if (bitsOf(given.type()) != bitsOf(stored.type) || (hasNoZeroPoint && given.type() != stored.type) ||
            (!given.quantization()->isPerTensor() && stored.quantization->isPerTensor() && !rules.mayBePerChannel))
            return {};
        return codesMovedTo(stored.type, given);
    }

    /// Nothing if the product's constants cannot be replaced where they are.
    std::optional<Constants> inPlace(int index, Weights given) const
    {
        const Node& node = m_graph.nodes[index];
        const OpFacts& slots = node.facts;
        const int data = storedInput(m_graph, node.input(slots.data));
        const ProductRules rules = m_format.integerRules->productOf(m_graph, node, m_graph.tensors[data].type);
        if (given.values && !(given.values = asStored(index, given.values, rules)))
            return {};

        // A node that reads floats needs no steps for its bias, and has no place for new codes.
        const bool readsCodes = shipped(node.input(slots.data)).hasSteps();
        const int bias = node.input(slots.bias) == noIndex ? noIndex : storedInput(m_graph, node.input(slots.bias));
        const ElementType biasType = bias != noIndex                    ? m_graph.tensors[bias].type
                                     : m_edits.storage[data].hasSteps() ? rules.biasType
                                                                        : ElementType::Float32;
        if (slots.bias == noInput)
            given.bias = {};
        const Weights weights = fitted(index, given, bitsOf(biasType) >= 32 ? biasType : ElementType::Unknown);
        if (weights.bias ? weights.bias.type() != biasType : readsCodes && bias != noIndex)
            return {};

        Constants constants;
        for (const auto& [position, value] : {std::pair(slots.weights, weights.values), {slots.bias, weights.bias}}) {
            if (!value)
                continue;
            const std::optional<StoredOperand> operand = ownOperand(index, position);
            const bool fillsGap = node.input(position) == noIndex && (readsCodes || !value.quantization());
            if (!fillsGap && (!operand || operand->isShared))
                return {};
            constants[position] = value;
        }
        return constants;
    }

    void storeScales(Model& model) const
    {
        for (std::size_t graph = 0; graph < model.graphs.size() && m_format.integerRules->storeScales; ++graph) {
            const std::vector<int>& places = m_edits.inlining->bodies[graph].places;
            for (int tensor = 0; tensor < std::ssize(places); ++tensor) {
                if (isChanged(places[tensor]) && model.graphs[graph].tensors[tensor].quantization)
                    m_format.integerRules->storeScales(model.graphs[graph], tensor);
            }
        }
    }

    void giveConstant(Graph& graph, int index, std::size_t position, const Tensor& value) const
    {
        if (const std::optional<StoredOperand> operand = storedOperand(graph, index, position)) {
            replaceOperand(m_format, graph, *operand, value);
            return;
        }
        Node& node = graph.nodes[index];
        node.inputs.resize(std::max(node.inputs.size(), position + 1), noIndex);
        node.inputs[position] = addTensor(graph, node.input(node.facts.weights), "bias", value);
    }

    const Edits& m_edits;
    const Graph& m_graph;
    const ModelFormat& m_format;
    /// What is left to `editedModel`.
    Edits m_rest;
    /// By node that is changed in place.
    std::map<int, Constants> m_constants;
};

} // namespace

ModelPtr shippedModel(const Edits& edits)
{
    const ModelFormat& format = *edits.model->format;
    require(format.integerRules != nullptr, "{} models cannot be written", format.name);
    const Edits completed = withFixedSteps(edits);
    return Shipper(completed).ship();
}

ModelPtr readBack(const Model& model)
{
    Model read = readModel(std::make_shared<const ModelFile>(model.path, writeModel(model)));
    // The sizes that were given for open dimensions hold for the written model too.
    std::map<TensorId, Shape> given;
    for (std::size_t position = 0; position < read.main().inputs.size(); ++position) {
        const TensorInfo& input = model.main().tensors[model.main().inputs.at(position)];
        if (input.shape && input.shape != input.declaredShape)
            given[{0, read.main().inputs[position]}] = *input.shape;
    }
    inferShapes(read, given);
    findRunnableShapes(read, 0, given);
    return std::make_shared<const Model>(std::move(read));
}

} // namespace layerscope
