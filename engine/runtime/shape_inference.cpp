#include "engine/runtime/shape_inference.h"

#include "engine/operators/registry.h"
#include "model/base/limits.h"
#include "model/graph/model_format.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <array>

namespace layerscope {
namespace {

/// Shapes are computed from small tensors; anything larger is data.
constexpr std::int64_t largestFolded = 4096;
constexpr int deepestFold = 200;

/// Sizes to try for open dimensions. Networks that halve their input several times need multiples of a power of two.
struct Trial {
    std::int64_t leading;
    std::int64_t other;
};
constexpr std::array<Trial, 2> trials{{{1, 64}, {3, 448}}};

using Specs = std::vector<std::optional<TensorSpec>>;

bool isFixed(const std::optional<Shape>& shape)
{
    return shape && std::ranges::all_of(*shape, [](std::int64_t size) { return size >= 0; });
}

/// How many nodes took their inputs' shapes, and how many refused them.
struct Outcome {
    int accepted = 0;
    int refused = 0;
};

/// Infers one graph for one choice of input shapes, by preparing its nodes. Values are computed only when asked for.
class GraphPass {
public:
    GraphPass(const Model& model, int graph, std::vector<Specs>& all, int depth)
        : m_model(model), m_index(graph), m_graph(model.graphs[graph]), m_all(all), m_depth(depth),
          m_specs(m_graph.tensors.size())
    {
        for (std::size_t tensor = 0; tensor < m_specs.size(); ++tensor) {
            if (m_graph.tensors[tensor].producer == noIndex)
                assumeDeclared(static_cast<int>(tensor));
        }
    }

    void setInput(int tensor, std::optional<TensorSpec> spec) { m_specs[tensor] = std::move(spec); }

    const Outcome& outcome() const { return m_outcome; }

    void run()
    {
        for (const int node : std::span(m_graph.order).first(m_graph.order.size() - m_graph.nodesInCycles)) {
            const std::vector<int>& outputs = m_graph.nodes[node].outputs;
            const Specs results = m_graph.nodes[node].subgraphs.empty() ? inferNode(node) : inferCall(node);
            for (std::size_t position = 0; position < outputs.size(); ++position) {
                if (outputs[position] == noIndex)
                    continue;
                if (position < results.size() && results[position])
                    m_specs[outputs[position]] = results[position];
                else
                    assumeDeclared(outputs[position]);
            }
        }
        m_all[m_index] = m_specs;
    }

private:
    void assumeDeclared(int tensor)
    {
        const TensorInfo& info = m_graph.tensors[tensor];
        const std::optional<Shape>& shape = info.constant ? info.shape : info.declaredShape;
        if (isFixed(shape) && info.type != ElementType::Unknown)
            m_specs[tensor] = TensorSpec{info.type, *shape, info.quantization};
    }

    std::optional<Kernel> prepare(int node, int foldDepth)
    {
        std::vector<Operand> operands;
        for (const int input : m_graph.nodes[node].inputs) {
            if (input != noIndex && !m_specs[input])
                return std::nullopt;
            operands.push_back({input == noIndex ? TensorSpec() : *m_specs[input],
                                [this, input, foldDepth] { return valueOf(input, foldDepth + 1); }});
        }
        if (findOperator(m_model.format, m_graph.nodes[node]) == nullptr || !m_graph.nodes[node].notUnderstood.empty())
            return std::nullopt;
        try {
            Kernel kernel = prepareNode(m_model, {m_index, node}, operands).kernel;
            ++m_outcome.accepted;
            return kernel;
        } catch (const ValueUnknown&) {
            return std::nullopt;
        } catch (const std::exception&) {
            ++m_outcome.refused;
            return std::nullopt;
        }
    }

    Specs inferNode(int node)
    {
        const std::optional<Kernel> kernel = prepare(node, 0);
        return kernel ? Specs(kernel->outputs.begin(), kernel->outputs.end()) : Specs();
    }

    Specs inferCall(int index)
    {
        const Node& node = m_graph.nodes[index];
        if (m_model.format->declaresTensors || m_depth >= limits::graphNesting)
            return {};
        const Tensor condition = node.facts.kind == OpKind::If ? valueOf(node.input(0), 0) : Tensor();
        std::optional<std::size_t> taken;
        if (condition.count() == 1 && condition.type() == ElementType::Bool)
            taken = storedValueAt(condition, 0) != 0 ? 0 : 1;
        std::vector<Specs> results;
        for (const int subgraph : node.subgraphs)
            results.push_back(inferBody(node, subgraph, !taken || taken == results.size()));
        if (node.callsFunction)
            return results[0];
        if (node.facts.kind != OpKind::If || results.size() != 2)
            return {};
        if (taken)
            return results[*taken];
        return results[0] == results[1] ? results[0] : Specs();
    }

    Specs inferBody(const Node& caller, int subgraph, bool mayRun)
    {
        const Graph& body = m_model.graphs[subgraph];
        GraphPass pass(m_model, subgraph, m_all, m_depth + 1);
        pass.m_outer = this;
        for (const Capture& capture : body.captures)
            pass.setInput(capture.inner, m_specs[capture.outer]);
        for (std::size_t position = 0; caller.callsFunction && position < body.inputs.size(); ++position) {
            if (caller.input(position) != noIndex)
                pass.setInput(body.inputs[position], m_specs[caller.input(position)]);
        }
        pass.run();
        if (mayRun)
            m_outcome = {m_outcome.accepted + pass.m_outcome.accepted, m_outcome.refused + pass.m_outcome.refused};
        Specs outputs;
        for (const int output : body.outputs)
            outputs.push_back(pass.m_specs[output]);
        return outputs;
    }

    bool isSmall(int tensor) const
    {
        return attempt([&] { return m_specs[tensor] && elementCount(m_specs[tensor]->shape) <= largestFolded; })
            .value_or(false);
    }

    Tensor valueOf(int tensor, int foldDepth)
    {
        if (tensor == noIndex || foldDepth > deepestFold)
            return {};
        const TensorInfo& info = m_graph.tensors[tensor];
        if (info.constant)
            return attempt([&] { return info.constantValue(); }).value_or(Tensor());
        if (info.producer == noIndex) {
            const auto capture = std::ranges::find(m_graph.captures, tensor, &Capture::inner);
            const bool captured = m_outer != nullptr && capture != m_graph.captures.end();
            return captured ? m_outer->valueOf(capture->outer, foldDepth + 1) : Tensor();
        }
        if (m_values.try_emplace(tensor).second && isSmall(tensor))
            attempt([&] { fold(info.producer, foldDepth); });
        return m_values[tensor];
    }

    void fold(int index, int foldDepth)
    {
        const Node& node = m_graph.nodes[index];
        Tensors inputs;
        for (const int input : node.inputs) {
            const bool needed = input != noIndex && node.facts.kind != OpKind::ReadShape;
            inputs.push_back(needed && isSmall(input) ? valueOf(input, foldDepth + 1) : Tensor());
            if (needed && !inputs.back())
                return;
        }
        const std::optional<Kernel> kernel = prepare(index, foldDepth);
        if (!kernel)
            return;
        Frame frame(inputs, kernel->outputs, {}, 1);
        kernel->run(frame);
        const Tensors outputs = frame.takeOutputs();
        for (std::size_t position = 0; position < std::min(outputs.size(), node.outputs.size()); ++position)
            m_values[node.outputs[position]] = outputs[position];
    }

    const Model& m_model;
    int m_index;
    const Graph& m_graph;
    std::vector<Specs>& m_all;
    int m_depth;
    GraphPass* m_outer = nullptr;
    Specs m_specs;
    std::map<int, Tensor> m_values;
    Outcome m_outcome;
};

/// Subgraphs that do not declare their inputs are reached through their nodes.
int rootCount(const Model& model)
{
    return model.format->declaresTensors ? static_cast<int>(model.graphs.size()) : 1;
}

std::vector<Specs> inferAll(const Model& model, Trial trial)
{
    std::vector<Specs> all(model.graphs.size());
    for (int graph = 0; graph < rootCount(model); ++graph) {
        GraphPass pass(model, graph, all, 0);
        for (const int input : model.graphs[graph].inputs) {
            const TensorInfo& info = model.graphs[graph].tensors[input];
            if (!info.shape || info.type == ElementType::Unknown)
                continue;
            Shape shape = *info.shape;
            for (std::size_t axis = 0; axis < shape.size(); ++axis) {
                if (shape[axis] < 0)
                    shape[axis] = axis == 0 ? trial.leading : trial.other;
            }
            pass.setInput(input, TensorSpec{info.type, std::move(shape), info.quantization});
        }
        pass.run();
    }
    return all;
}

/// Sets the shapes of graph inputs, and says whether any is still open.
bool settleInputs(Model& model, const std::map<TensorId, Shape>& given)
{
    bool anyOpen = false;
    for (int graph = 0; graph < rootCount(model); ++graph) {
        const bool isEntry = graph == 0 || std::ranges::count(model.signatures, graph, &Signature::graph) > 0;
        for (const int input : model.graphs[graph].inputs) {
            TensorInfo& info = model.graphs[graph].tensors[input];
            if (const auto chosen = given.find({graph, input}); chosen != given.end())
                info.shape = chosen->second;
            else if (!isEntry && info.declaredShape)
                info.shape = info.declaredShape;
            anyOpen = anyOpen || (info.shape && !info.hasFixedShape());
        }
    }
    return anyOpen;
}

void record(TensorInfo& info, const std::optional<TensorSpec>& first, const std::optional<TensorSpec>& second)
{
    if (const std::optional<TensorSpec>& either = first ? first : second; either && info.type == ElementType::Unknown)
        info.type = either->type;
    if (!first || !second || first->rank() != second->rank()) {
        info.shape = info.declaredShape;
        return;
    }
    Shape shape = first->shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
        shape[axis] = shape[axis] == second->shape[axis] ? shape[axis] : openDimension;
    info.shape = std::move(shape);
}

/// Looks for sizes that no node refuses. Dimensions with one name share their size.
class SizeSearch {
public:
    SizeSearch(const Model& model, int graph, const std::map<TensorId, Shape>& given) : m_model(model), m_graph(graph)
    {
        std::map<std::string, std::size_t> named;
        for (const int input : model.graphs[graph].inputs) {
            const TensorInfo& info = model.graphs[graph].tensors[input];
            if (!info.shape || info.type == ElementType::Unknown)
                continue;
            const Shape& shape = m_shapes[input] = *info.shape;
            const Shape& open =
                given.contains({graph, input}) || !info.declaredShape || info.declaredShape->size() != shape.size()
                    ? shape
                    : *info.declaredShape;
            for (std::size_t axis = 0; axis < shape.size(); ++axis) {
                if (open[axis] != openDimension)
                    continue;
                const std::string name = axis < info.dimensionNames.size() ? info.dimensionNames[axis] : "";
                const std::size_t index =
                    name.empty() ? m_unknowns.size() : named.try_emplace(name, m_unknowns.size()).first->second;
                m_unknowns.resize(std::max(m_unknowns.size(), index + 1));
                m_unknowns[index].emplace_back(input, axis);
            }
        }
        for (const Graph& each : model.graphs)
            m_nodes += std::ssize(each.nodes);
    }

    /// By input. Empty if sizes of 1 will do, and if no others are found.
    std::map<int, Shape> find()
    {
        if (m_unknowns.empty() || outcomeOf(Shape(m_unknowns.size(), 1)).refused == 0)
            return {};
        // A window needs all sides of an image to be large at once, so they start large, and each may then shrink.
        for (const std::int64_t large : {4, 16, 32, 64, 128, 224, 256, 512, 1024, 4096, 16000}) {
            Shape sizes;
            for (const auto& places : m_unknowns)
                sizes.push_back(isBatch(places.front()) ? 1 : large);
            Outcome best = outcomeOf(sizes);
            for (std::size_t step = 0; step < 2 * sizes.size() && m_work < mostWork; ++step) {
                Shape other = sizes;
                other[step / 2] = step % 2 == 0 ? 1 : 3;
                if (other[step / 2] == sizes[step / 2] || (best.refused == 0 && other[step / 2] > sizes[step / 2]))
                    continue;
                const Outcome outcome = outcomeOf(other);
                if (outcome.refused == 0 || (best.refused > 0 && outcome.accepted > best.accepted)) {
                    best = outcome;
                    sizes = other;
                }
            }
            if (best.refused == 0)
                return shapesWith(sizes);
            if (m_work >= mostWork)
                break;
        }
        return {};
    }

private:
    using Place = std::pair<int, std::size_t>;

    /// In nodes prepared. It keeps a model that runs at no size from opening slowly.
    static constexpr std::int64_t mostWork = 100'000;

    bool isBatch(const Place& place) const { return place.second == 0 && m_shapes.at(place.first).size() > 1; }

    const std::map<int, Shape>& shapesWith(const Shape& sizes)
    {
        for (std::size_t index = 0; index < sizes.size(); ++index) {
            for (const auto& [input, axis] : m_unknowns[index])
                m_shapes[input][axis] = sizes[index];
        }
        return m_shapes;
    }

    Outcome outcomeOf(const Shape& sizes)
    {
        std::vector<Specs> all(m_model.graphs.size());
        GraphPass pass(m_model, m_graph, all, 0);
        for (const auto& [input, shape] : shapesWith(sizes)) {
            const TensorInfo& info = m_model.graphs[m_graph].tensors[input];
            pass.setInput(input, TensorSpec{info.type, shape, info.quantization});
        }
        pass.run();
        m_work += m_nodes;
        return pass.outcome();
    }

    const Model& m_model;
    int m_graph;
    /// As they were last tried.
    std::map<int, Shape> m_shapes;
    /// For each size to choose, the inputs and axes that have it.
    std::vector<std::vector<Place>> m_unknowns;
    std::int64_t m_nodes = 0;
    std::int64_t m_work = 0;
};

} // namespace

void findRunnableShapes(Model& model, int graph, const std::map<TensorId, Shape>& given)
{
    for (const auto& [id, shape] : given)
        model.graphs[id.graph].tensors[id.tensor].runnableShape.reset();
    for (auto& [input, shape] : SizeSearch(model, graph, given).find()) {
        // One that the file itself states is known to run.
        if (std::optional<Shape>& runnable = model.graphs[graph].tensors[input].runnableShape; !runnable)
            runnable = std::move(shape);
    }
}

void inferShapes(Model& model, const std::map<TensorId, Shape>& given)
{
    // A size that is the same under two different choices for the open dimensions is taken not to depend on them.
    const bool anyOpen = settleInputs(model, given);
    const std::vector<Specs> first = inferAll(model, trials[0]);
    const std::vector<Specs> other = anyOpen ? inferAll(model, trials[1]) : std::vector<Specs>();
    const std::vector<Specs>& second = anyOpen ? other : first;
    for (std::size_t graph = 0; graph < model.graphs.size(); ++graph) {
        std::vector<TensorInfo>& tensors = model.graphs[graph].tensors;
        for (std::size_t tensor = 0; tensor < std::min(first[graph].size(), second[graph].size()); ++tensor) {
            TensorInfo& info = tensors[tensor];
            if (!info.constant && (info.producer != noIndex || !info.shape))
                record(info, first[graph][tensor], second[graph][tensor]);
        }
    }
}

} // namespace layerscope
