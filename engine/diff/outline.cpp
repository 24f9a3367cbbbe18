#include "engine/diff/outline.h"

#include "engine/precision/roles.h"
#include "engine/tensors/error_sums.h"
#include "model/base/error.h"
#include "model/graph/layers.h"
#include "model/graph/model_format.h"

#include <algorithm>
#include <cmath>

namespace layerscope::diff {
namespace {

using Kind = DiffPlace::Kind;

std::size_t hashOf(std::string_view text)
{
    return std::hash<std::string_view>()(text);
}

template <class T>
std::size_t hashOfAll(std::span<const T> values)
{
    return hashOf({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
}

std::size_t mixed(std::size_t first, std::size_t second)
{
    const std::size_t both[] = {first, second};
    return hashOfAll<std::size_t>(both);
}

std::size_t hashOfStorage(const TensorInfo& tensor)
{
    const auto type = static_cast<std::size_t>(tensor.type);
    if (!tensor.quantization)
        return type;
    return mixed(type, mixed(hashOfAll<float>(tensor.quantization->scales),
                             hashOfAll<std::int64_t>(tensor.quantization->zeroPoints)));
}

bool isScaleStep(const Node& node)
{
    return node.facts.kind == OpKind::QuantizeStep || node.facts.kind == OpKind::DequantizeStep;
}

} // namespace

std::vector<bool> scaleInputsOf(const Graph& graph, const Node& node)
{
    std::vector<bool> isScale(node.inputs.size() + 1);
    for (std::size_t position = 0; position < node.inputs.size(); ++position) {
        const int input = node.inputs[position];
        if (isScaleStep(node))
            isScale[position] = position > 0;
        else if (node.facts.scales == OpScales::AmongInputs && input != noIndex && isFloat(graph.tensors[input].type))
            isScale[position] = isScale[position + 1] = true;
    }
    // One that is computed is an operand like any other.
    isScale.pop_back();
    for (std::size_t position = 0; position < node.inputs.size(); ++position) {
        const int input = node.inputs[position];
        isScale[position] = isScale[position] && (input == noIndex || graph.tensors[input].constant);
    }
    return isScale;
}

bool namesSubgraph(const Node& node, const Attribute& attribute)
{
    const auto* number = std::get_if<std::int64_t>(&attribute.value);
    return number && std::ranges::count(node.subgraphs, *number) > 0 &&
           attribute.name.find("graph") != std::string::npos;
}

const Operand* Unit::operandIn(int slot) const
{
    if (slot >= 0 && slot < std::ssize(operands) && operands[slot].slot == slot)
        return &operands[slot];
    const auto found = std::ranges::find(operands, slot, &Operand::slot);
    return found == operands.end() ? nullptr : &*found;
}

Outline::Outline(const Model& model, int graph, const Progress& progress) : m_model(model), m_graph(graph)
{
    const Graph& own = model.graphs[graph];
    for (int tensor = 0; tensor < std::ssize(own.tensors); ++tensor)
        m_origins.push_back({.tensor = tensor, .constant = own.tensors[tensor].constant ? tensor : noIndex});
    std::vector<int> inputs = own.inputs;
    for (const Capture& capture : own.captures) {
        if (!own.tensors[capture.inner].constant)
            inputs.push_back(capture.inner);
    }
    for (const int input : inputs) {
        m_origins[input] = {.tensor = input, .source = size()};
        m_units.push_back({.kind = Kind::Input, .index = size(), .results = {input}});
    }
    addLayers();
    for (int position = 0; position < std::ssize(own.outputs); ++position)
        m_units.push_back({.kind = Kind::Output, .index = position, .results = {own.outputs[position]}});
    for (int unit = 0; unit < size(); ++unit) {
        progress.report("Reading the weights", static_cast<double>(unit) / size());
        wire(unit);
        fingerprint(m_units[unit]);
    }
    hashSurroundings();
    m_profiles.resize(m_units.size());
}

void Outline::addLayers()
{
    const Graph& own = graph();
    // A constant and its conversions are an operand of whatever reads them.
    std::vector<bool> preparesConstant(own.nodes.size());
    for (const int index : own.order) {
        const Node& node = own.nodes[index];
        const int output = node.output();
        if (output == noIndex || own.tensors[output].consumers.empty())
            continue;
        if (roleOf(node) == Role::Converts && node.input(0) != noIndex && !own.tensors[output].constant) {
            if (const Operand from = m_origins[node.input(0)]; from.constant != noIndex)
                m_origins[output] = {.tensor = node.facts.quantizes() ? output : from.tensor,
                                     .constant = from.constant};
        }
        preparesConstant[index] = m_origins[output].constant != noIndex;
    }
    for (const Layer& layer : groupIntoLayers(own).all) {
        if (preparesConstant[layer.node])
            continue;
        Unit unit{.index = layer.node, .converts = roleOf(own.nodes[layer.node]) == Role::Converts};
        for (const LayerOutput& output : layer.outputs) {
            m_origins[output.tensor] = {
                .tensor = output.tensor, .source = size(), .result = static_cast<int>(unit.results.size())};
            unit.results.push_back(output.measured);
        }
        for (const int index : layer.nodes) {
            const Node& node = own.nodes[index];
            if (preparesConstant[index])
                continue;
            unit.nodes.push_back(index);
            if (index != layer.node && node.input(0) != noIndex && node.output() != noIndex) {
                m_origins[node.output()] = m_origins[node.input(0)];
                m_origins[node.output()].tensor = node.output();
            }
        }
        m_units.push_back(std::move(unit));
    }
}

Operand Outline::operandFor(int tensor, int slot) const
{
    Operand operand = m_origins[tensor];
    operand.slot = slot;
    return operand;
}

void Outline::wire(int index)
{
    Unit& unit = m_units[index];
    if (unit.kind == Kind::Output)
        unit.operands.push_back(operandFor(unit.results.front(), 0));
    if (const Node* node = nodeOf(unit)) {
        const std::vector<bool> isScale = scaleInputsOf(graph(), *node);
        const std::vector<int> tensors = node->operands();
        int next = 0;
        for (std::size_t position = 0; position < tensors.size(); ++position) {
            if (position < isScale.size() && isScale[position])
                continue;
            const int slot =
                position == node->facts.weights ? weightsSlot : (position == node->facts.bias ? biasSlot : next++);
            if (tensors[position] == noIndex)
                continue;
            unit.operands.push_back(operandFor(tensors[position], slot));
            for (int tensor = tensors[position];
                 m_origins[tensor].constant != noIndex && !graph().tensors[tensor].constant;) {
                unit.nodes.push_back(graph().tensors[tensor].producer);
                tensor = graph().nodes[unit.nodes.back()].input(0);
            }
        }
        if (node->facts.kind == OpKind::Constant && node->output() != noIndex &&
            graph().tensors[node->output()].constant)
            unit.operands.push_back({.tensor = node->output(), .constant = node->output()});
    }
    for (const Operand& operand : unit.operands) {
        if (operand.source == noIndex)
            continue;
        if (std::vector<int>& readers = m_units[operand.source].readers; readers.empty() || readers.back() != index)
            readers.push_back(index);
    }
}

void Outline::fingerprint(Unit& unit) const
{
    unit.family = static_cast<std::size_t>(unit.kind);
    if (const Node* node = nodeOf(unit)) {
        unit.names[0] = node->name;
        unit.family = mixed(hashOf(familyOf(*node)), node->facts.quantizes() ? 1 : (node->facts.dequantizes() ? 2 : 0));
        for (const Attribute& attribute : node->attributes) {
            if (!namesSubgraph(*node, attribute))
                unit.options += mixed(hashOf(attribute.name), hashOf(attributeText(attribute.value)));
        }
    }
    for (const int result : unit.results)
        unit.storage = mixed(unit.storage, hashOfStorage(graph().tensors[result]));
    if (!unit.results.empty()) {
        const Node* node = nodeOf(unit);
        const TensorInfo& first =
            graph().tensors[node && node->output() != noIndex ? node->output() : unit.results.front()];
        unit.names[1] = first.name;
        unit.size = first.shape ? 1 : 0;
        for (const std::int64_t side : first.shape.value_or(Shape()))
            unit.size *= std::abs(static_cast<double>(side));
    }
    for (int position = 0; position < std::ssize(unit.operands); ++position) {
        const Operand& operand = unit.operands[position];
        const Tensor value = valueOf(operand);
        if (!value)
            continue;
        unit.constants = mixed(unit.constants, hashOfAll(value.bytes()));
        unit.storage = mixed(unit.storage, hashOfStorage(graph().tensors[operand.tensor]));
        if (value.count() > unit.weightCount) {
            unit.weights = position;
            unit.weightCount = value.count();
        }
    }
}

/// A few steps up and down tell like units apart, and a change further away does not disturb them.
void Outline::hashSurroundings()
{
    constexpr int steps = 3;
    for (Unit& unit : m_units)
        unit.surroundings = unit.family;
    for (int step = 0; step < steps; ++step) {
        std::vector<std::size_t> above(m_units.size());
        std::vector<std::size_t> below(m_units.size());
        for (int unit = 0; unit < size(); ++unit) {
            for (const Operand& operand : m_units[unit].operands) {
                if (operand.source == noIndex)
                    continue;
                above[unit] += m_units[operand.source].surroundings;
                below[operand.source] += mixed(m_units[unit].surroundings, operand.slot);
            }
        }
        for (int unit = 0; unit < size(); ++unit)
            m_units[unit].surroundings = mixed(m_units[unit].family, mixed(above[unit], below[unit]));
    }
}

const Node* Outline::nodeOf(const Unit& unit) const
{
    return unit.kind == Kind::Layer ? &graph().nodes[unit.index] : nullptr;
}

DiffPlace Outline::placeOf(const Unit& unit) const
{
    const Node* node = nodeOf(unit);
    DiffPlace place{.kind = unit.kind,
                    .graph = m_graph,
                    .index = node ? unit.index : unit.results.front(),
                    .nodes = unit.nodes,
                    .op = node ? node->qualifiedOp() : "",
                    .name = std::string(unit.names[unit.names[0].empty() ? 1 : 0])};
    std::ranges::sort(place.nodes);
    place.nodes.erase(std::unique(place.nodes.begin(), place.nodes.end()), place.nodes.end());
    return place;
}

Tensor Outline::valueOf(const Operand& operand) const
{
    if (operand.constant == noIndex)
        return {};
    const Result<Tensor> value = attempt([&] {
        const TensorInfo& stored = graph().tensors[operand.constant];
        const TensorInfo& used = graph().tensors[operand.tensor];
        Tensor own = stored.constant.passingValue().withQuantization(stored.quantization);
        require(sizeOf(own.type()) > 0, "its values are of type {}", nameOf(stored.type));
        if (own.quantization())
            ScaleIndexer(*own.quantization(), own.shape());
        if (operand.tensor == operand.constant || !used.quantization || !isInteger(used.type))
            return own;
        return quantize(realValues(own), used.type, used.quantization, m_model.format->ties);
    });
    if (!value && m_problem.empty())
        m_problem = fmt::format("\"{}\": {}", tensorLabel(graph(), operand.constant), value.error().message());
    return value.value_or(Tensor());
}

std::span<const float> Outline::profileOf(int index) const
{
    constexpr std::size_t mostChannels = 32;
    std::optional<std::vector<float>>& profile = m_profiles[index];
    if (profile)
        return *profile;
    profile.emplace();
    const Unit& unit = m_units[index];
    const Tensor stored = unit.weights == noIndex ? Tensor() : valueOf(unit.operands[unit.weights]);
    if (!stored || isComplex(stored.type()))
        return *profile;
    const Node* node = nodeOf(unit);
    const bool hasChannels = node && unit.operands[unit.weights].slot == weightsSlot && stored.rank() > 1 &&
                             node->facts.channelAxis < static_cast<int>(stored.rank());
    const Tensor real = hasChannels ? realValues(stored) : realValues(stored).reshaped({1, stored.count()});
    const PartSums channels =
        errorsAlong(real, real, hasChannels ? static_cast<int>(unsignedAxis(real.rank(), node->facts.channelAxis)) : 0);
    for (const ErrorSums& channel : std::span(channels).first(std::min(channels.size(), mostChannels)))
        profile->push_back(static_cast<float>(std::sqrt(channel.signal)));
    return *profile;
}

} // namespace layerscope::diff
