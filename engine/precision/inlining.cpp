#include "engine/precision/inlining.h"

#include "engine/runtime/calls.h"
#include "engine/runtime/storage.h"
#include "model/base/error.h"
#include "model/base/text.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace layerscope {
namespace {

class Inliner {
public:
    explicit Inliner(const Model& model) : m_model(model), m_callCounts(model.graphs.size())
    {
        m_inlining.bodies.resize(model.graphs.size());
        for (const Graph& graph : model.graphs) {
            for (const Node& node : graph.nodes) {
                for (const int subgraph : node.subgraphs)
                    ++m_callCounts[subgraph];
            }
        }
    }

    std::pair<Model, Inlining> finish() &&;

private:
    std::vector<int> placeTensors(int graph, const std::vector<int>& around, const Node* caller);
    void placeNodes(int graph, const std::vector<int>& places);
    void placeLayers(int graph, const std::vector<int>& places, int depth);
    void placeCall(int caller, const std::vector<int>& around, int depth);
    void handOver(const std::vector<int>& from, const std::vector<int>& to);
    std::optional<std::vector<int>> argumentsOf(const Node& caller, int graph) const;

    const Model& m_model;
    std::vector<int> m_callCounts;
    Graph m_graph;
    std::vector<int> m_order;
    Inlining m_inlining;
};

std::vector<int> placed(std::vector<int> indices, const std::vector<int>& places)
{
    for (int& index : indices)
        index = index == noIndex ? noIndex : places[index];
    return indices;
}

/// The caller's operands for the inputs of a body that only it runs, and only once. Such a body can read them directly,
/// which keeps weights constant and lets a path be followed into it.
std::optional<std::vector<int>> Inliner::argumentsOf(const Node& caller, int graph) const
{
    const std::optional<std::size_t> first = firstArgumentOf(caller);
    if (!first || m_callCounts[graph] > 1)
        return {};
    const Graph& body = m_model.graphs[graph];
    std::vector<int> arguments;
    for (const int input : body.inputs) {
        const int argument = arguments.emplace_back(caller.input(*first + arguments.size()));
        const TensorInfo& declared = body.tensors[input];
        if (argument != noIndex && declared.quantization && m_graph.tensors[argument].quantization &&
            storageOf(declared) != storageOf(m_graph.tensors[argument]))
            return {};
    }
    return arguments;
}

/// Gives the inlined index of each of the graph's tensors. `around` has those of the caller's graph.
std::vector<int> Inliner::placeTensors(int graph, const std::vector<int>& around, const Node* caller)
{
    const Graph& own = m_model.graphs[graph];
    Body& body = m_inlining.bodies[graph];
    body.firstTensor = static_cast<int>(m_graph.tensors.size());
    std::vector<int> places(own.tensors.size());
    std::iota(places.begin(), places.end(), body.firstTensor);
    m_graph.tensors.insert(m_graph.tensors.end(), own.tensors.begin(), own.tensors.end());
    for (int tensor = 0; tensor < std::ssize(own.tensors); ++tensor)
        m_inlining.tensorIds.push_back({graph, tensor});

    const auto readFromOutside = [&](int tensor, int outer) {
        places[tensor] = outer;
        // Codes may get their scale only from a node inside.
        if (outer != noIndex && !m_graph.tensors[outer].quantization &&
            m_graph.tensors[outer].type == own.tensors[tensor].type)
            m_graph.tensors[outer].quantization = own.tensors[tensor].quantization;
    };
    for (const Capture& capture : own.captures)
        readFromOutside(capture.inner, around.at(capture.outer));
    if (const auto arguments = caller ? argumentsOf(*caller, graph) : std::nullopt) {
        for (std::size_t position = 0; position < arguments->size(); ++position)
            readFromOutside(own.inputs[position], (*arguments)[position]);
    } else {
        body.inputs = placed(own.inputs, places);
    }
    body.outputs = placed(own.outputs, places);
    std::ranges::remove_copy(std::set(places.begin(), places.end()), std::back_inserter(body.tensors), noIndex);
    return body.places = places;
}

void Inliner::placeNodes(int graph, const std::vector<int>& places)
{
    const Graph& own = m_model.graphs[graph];
    Body& body = m_inlining.bodies[graph];
    body.firstNode = static_cast<int>(m_graph.nodes.size());
    for (Node node : own.nodes) {
        for (std::vector<int>* tensors : {&node.inputs, &node.outputs, &node.intermediates, &node.captured})
            *tensors = placed(std::move(*tensors), places);
        std::erase(node.captured, noIndex);
        m_inlining.nodeIds.push_back({graph, static_cast<int>(m_graph.nodes.size()) - body.firstNode});
        m_graph.nodes.push_back(std::move(node));
    }
    for (const int node : own.order)
        body.order.push_back(body.firstNode + node);
    m_inlining.layers.indexOfNode.resize(m_graph.nodes.size());
}

void Inliner::placeLayers(int graph, const std::vector<int>& places, int depth)
{
    Body& body = m_inlining.bodies[graph];
    std::vector<Layer> layers = groupIntoLayers(m_model.graphs[graph]).all;
    auto layer = layers.begin();
    for (const int node : body.order) {
        placeCall(node, places, depth);
        m_order.push_back(node);
        if (layer == layers.end() || body.firstNode + layer->node != node)
            continue;
        body.layers.push_back(m_inlining.layers.all.size());
        layer->node = node;
        for (int& member : layer->nodes) {
            member += body.firstNode;
            m_inlining.layers.indexOfNode[member] = static_cast<int>(body.layers.back());
        }
        for (LayerOutput& output : layer->outputs)
            output = {places[output.tensor], places[output.measured]};
        m_inlining.layers.all.push_back(std::move(*layer++));
    }
}

/// Calls pass their values last, after any trip count or condition.
void Inliner::handOver(const std::vector<int>& from, const std::vector<int>& to)
{
    for (auto a = from.rbegin(), b = to.rbegin(); a != from.rend() && b != to.rend(); ++a, ++b) {
        if (*a != noIndex && *b != noIndex)
            m_inlining.handedOver.insert({{*a, *b}, {*b, *a}});
    }
}

void Inliner::placeCall(int caller, const std::vector<int>& around, int depth)
{
    if (m_graph.nodes[caller].subgraphs.empty())
        return;
    const Node node = m_graph.nodes[caller];
    for (const int graph : node.subgraphs) {
        Body& body = m_inlining.bodies[graph];
        body.callers.push_back(caller);
        // A chain of calls beyond the limit fails when it is run.
        if (body.firstNode == noIndex && depth < limits::graphNesting) {
            const std::vector<int> places = placeTensors(graph, around, &node);
            placeNodes(graph, places);
            placeLayers(graph, places, depth + 1);
        }
        std::ranges::remove_copy(body.outputs, std::back_inserter(m_graph.nodes[caller].captured), noIndex);
        handOver(node.inputs, body.inputs);
        handOver(body.outputs, node.outputs);
        if (body.inputs.size() == body.outputs.size() && !firstArgumentOf(node))
            handOver(body.outputs, body.inputs);
    }
}

std::pair<Model, Inlining> Inliner::finish() &&
{
    const std::vector<int> places = placeTensors(0, {}, nullptr);
    placeNodes(0, places);
    placeLayers(0, places, 0);
    m_graph.inputs = m_model.main().inputs;
    m_graph.outputs = m_model.main().outputs;

    Model inlined = m_inlining.source = m_model;
    inlined.graphs.front() = std::move(m_graph);
    connect(inlined);
    // The file's order, in which variables are read and assigned, and which a graph that calls itself has too.
    inlined.graphs.front().order = std::move(m_order);
    inlined.graphs.front().nodesInCycles = 0;
    return {std::move(inlined), std::move(m_inlining)};
}

} // namespace

int Inlining::nodeAt(NodeId id) const
{
    require(id.graph < std::ssize(bodies) && bodies[id.graph].firstNode != noIndex, "the model runs no subgraph {}",
            id.graph);
    const std::int64_t count = std::ssize(bodies[id.graph].order);
    require(id.node < count, "{} has only {}", id.graph == 0 ? "the model" : "that subgraph", plural(count, "node"));
    return bodies[id.graph].firstNode + id.node;
}

std::pair<Model, Inlining> inlineSubgraphs(const Model& model)
{
    return Inliner(model).finish();
}

} // namespace layerscope
