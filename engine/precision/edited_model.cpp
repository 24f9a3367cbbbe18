#include "engine/precision/edited_model.h"

#include "engine/precision/roles.h"
#include "model/graph/model_format.h"

#include <algorithm>

namespace layerscope {
namespace {

/// A dynamic layer changes its precision as a whole. Its quantizer stays as it is, as other layers may share it.
std::vector<bool> emulatedNodes(const Edits& edits)
{
    std::vector<bool> isEmulated = edits.isEmulated;
    for (const auto& [last, layer] : edits.dynamicLayers) {
        std::vector<int> members = layer.nodes();
        std::erase(members, layer.quantizer);
        const bool isChanged = std::ranges::any_of(members, [&](int node) { return edits.isEmulated[node]; });
        for (const int node : members)
            isEmulated[node] = isChanged;
    }
    return isEmulated;
}

/// Whether the tensor's node makes codes without knowing their scale, and so cannot make real values instead.
bool holdsBareCodes(const Edits& edits, int tensor)
{
    const Graph& graph = edits.graph();
    const int producer = graph.tensors[tensor].producer;
    if (producer == noIndex || !isInteger(graph.tensors[tensor].type))
        return false;
    const Node& node = graph.nodes[producer];
    if (node.op != edits.shadow->main().nodes[producer].op || !node.subgraphs.empty())
        return false;
    return roleOf(node) == Role::Converts || std::ranges::none_of(node.inputs, [&](int input) {
               const TensorInfo* source = input == noIndex ? nullptr : &graph.tensors[input];
               return source && (source->quantization || !isInteger(source->type));
           });
}

/// Makes the edits in one of the model's graphs.
class GraphEditor {
public:
    GraphEditor(const Edits& edits, const Body& body, Graph& graph) : m_edits(edits), m_body(body), m_graph(graph)
    {
        for (int tensor = 0; tensor < std::ssize(body.places); ++tensor)
            m_ownIndices.try_emplace(body.places[tensor], tensor);
        m_ownIndices[noIndex] = noIndex;
        for (const auto& [last, layer] : edits.dynamicLayers)
            m_quantizers.insert(layer.quantizer);
    }

    void storeTensors()
    {
        for (std::size_t tensor = 0; tensor < m_body.places.size(); ++tensor) {
            const int place = m_body.places[tensor];
            if (place == noIndex)
                continue;
            const TensorInfo& shipped = m_edits.graph().tensors[place];
            TensorInfo& info = m_graph.tensors[tensor];
            const Storage& storage = m_edits.storage[place];
            if (storage != storageOf(shipped) && !m_edits.isFixed[place] && !holdsBareCodes(m_edits, place)) {
                info.type = storage.type;
                info.quantization = storage.quantization;
            } else if (!info.quantization && info.type == shipped.type) {
                info.quantization = shipped.quantization;
            }
        }
    }

    void emulate(int index)
    {
        Node& node = m_graph.nodes[index - m_body.firstNode];
        const int output =
            node.outputs.empty() || node.outputs[0] == noIndex ? noIndex : m_body.places[node.outputs[0]];
        if (output != noIndex && m_edits.isFixed[output])
            return;
        Emulation emulation{.truncates = output != noIndex && m_edits.storage[output].truncates,
                            .roundsData = m_edits.roundsData.contains(index)};
        if (node.subgraphs.empty() && !m_quantizers.contains(index)) {
            const Interval limits = output == noIndex ? Interval::everything() : m_edits.activations[output];
            emulation.lowest = static_cast<float>(limits.lowest);
            emulation.highest = static_cast<float>(limits.highest);
            Node floatForm = m_edits.shadow->main().nodes[index];
            if (m_edits.unpacked.contains(index) && m_edits.weights.contains(index)) {
                m_edits.model->format->usePlainWeights(floatForm);
                describeNode(*m_edits.model->format, m_edits.shadow->main(), floatForm);
            }
            floatForm.inputs = inputsOf(index, floatForm, output != noIndex && !m_edits.storage[output].isExact());
            floatForm.outputs = node.outputs;
            node = std::move(floatForm);
        }
        node.emulation = emulation;
    }

private:
    /// A node whose result is rounded keeps its constants in the bits that they had, but for a bias.
    std::vector<int> inputsOf(int index, const Node& node, bool isRounded)
    {
        const auto replaced = m_edits.weights.find(index);
        const OpFacts& slots = node.facts;
        std::vector<int> inputs;
        for (const int tensor : node.inputs) {
            Tensor given;
            if (replaced != m_edits.weights.end() && (inputs.size() == slots.weights || inputs.size() == slots.bias))
                given = inputs.size() == slots.weights ? replaced->second.values : replaced->second.bias;
            inputs.push_back(tensor == noIndex ? noIndex : operand(tensor, given, isRounded));
        }
        return inputs;
    }

    int operand(int place, const Tensor& given, bool isRounded)
    {
        const TensorInfo& shipped = m_edits.graph().tensors[place];
        const TensorInfo& real = m_edits.shadow->main().tensors[place];
        const int own = m_ownIndices.at(place);
        const bool keepsItsBits = isRounded && !storageOf(shipped).isExact() && sizeOf(shipped.type) <= 2;
        const bool isAsShipped = !real.constant || (shipped.constant && (keepsItsBits || real.type == shipped.type));
        if (!given && isAsShipped)
            return own;

        TensorInfo changed = m_graph.tensors[own];
        changed.type = given ? given.type() : real.type;
        changed.quantization = given ? given.quantization() : real.quantization;
        changed.constant = given ? Constant(given) : real.constant;
        if (given)
            changed.shape = changed.declaredShape = given.shape();
        if (m_graph.tensors[own].constant && changed.producer == noIndex && shipped.consumers.size() == 1) {
            m_graph.tensors[own] = std::move(changed);
            return own;
        }
        changed.name += fmt::format(" (changed, {})", m_graph.tensors.size());
        m_graph.tensors.push_back(std::move(changed));
        return static_cast<int>(m_graph.tensors.size()) - 1;
    }

    const Edits& m_edits;
    const Body& m_body;
    Graph& m_graph;
    /// These go by inlined indices.
    std::map<int, int> m_ownIndices;
    std::set<int> m_quantizers;
};

} // namespace

ModelPtr editedModel(const Edits& edits)
{
    Model model = edits.inlining->source;
    const std::vector<bool> isEmulated = emulatedNodes(edits);
    for (std::size_t graph = 0; graph < model.graphs.size(); ++graph) {
        const Body& body = edits.inlining->bodies[graph];
        GraphEditor editor(edits, body, model.graphs[graph]);
        editor.storeTensors();
        for (const int node : body.order) {
            if (isEmulated[node])
                editor.emulate(node);
        }
    }
    connect(model);
    return std::make_shared<const Model>(std::move(model));
}

} // namespace layerscope
