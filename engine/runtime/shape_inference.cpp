#include "engine/runtime/shape_inference.h"

#include "engine/operators/registry.h"
#include "model/base/limits.h"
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

bool readsOnlyShapes(const Node& node)
{
    return node.op == "Shape" || node.op == "Size" || node.op == "SHAPE" || node.op == "RANK";
}

bool isFixed(const std::optional<Shape>& shape)
{
    return shape && std::ranges::all_of(*shape, [](std::int64_t size) { return size >= 0; });
}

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
        if (findOperator(m_model.format, m_graph.nodes[node]) == nullptr)
            return std::nullopt;
        auto prepared = attempt([&] { return prepareNode(m_model, {m_index, node}, operands); });
        return prepared ? std::optional(std::move(prepared->kernel)) : std::nullopt;
    }

    Specs inferNode(int node)
    {
        const std::optional<Kernel> kernel = prepare(node, 0);
        return kernel ? Specs(kernel->outputs.begin(), kernel->outputs.end()) : Specs();
    }

    Specs inferCall(int index)
    {
        const Node& node = m_graph.nodes[index];
        if (m_model.format == Format::TfLite || m_depth >= limits::graphNesting)
            return {};
        std::vector<Specs> results;
        for (const int subgraph : node.subgraphs)
            results.push_back(inferBody(node, subgraph));
        if (node.callsFunction)
            return results[0];
        if (node.op != "If" || results.size() != 2)
            return {};
        if (const Tensor condition = valueOf(node.input(0), 0);
            condition.count() == 1 && condition.type() == ElementType::Bool)
            return results[storedValueAt(condition, 0) != 0 ? 0 : 1];
        return results[0] == results[1] ? results[0] : Specs();
    }

    Specs inferBody(const Node& caller, int subgraph)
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
            const bool needed = input != noIndex && !readsOnlyShapes(node);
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
};

/// TFLite subgraphs declare their own inputs; those of ONNX are reached through their nodes.
int rootCount(const Model& model)
{
    return model.format == Format::TfLite ? static_cast<int>(model.graphs.size()) : 1;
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

} // namespace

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
