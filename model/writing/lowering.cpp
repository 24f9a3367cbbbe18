#include "model/writing/lowering.h"

#include "model/base/error.h"
#include "model/graph/model_format.h"
#include "model/graph/node_numbers.h"
#include "model/writing/codes.h"
#include "model/writing/steps.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace layerscope {
namespace {

const Form floatForm{ElementType::Float32};

/// What is known of a tensor's values before any run.
struct Bounds {
    double lowest = -std::numeric_limits<double>::infinity();
    double highest = std::numeric_limits<double>::infinity();

    Bounds cutTo(const Bounds& other) const
    {
        return {std::max(lowest, other.lowest), std::min(highest, other.highest)};
    }
    bool keepTo(const Bounds& limits) const { return keepsToLimits(lowest, highest, limits.lowest, limits.highest); }
};

Bounds rangeOf(const TensorInfo& tensor)
{
    if (!isNarrow(tensor) || !tensor.quantization || !tensor.quantization->isPerTensor())
        return {};
    const CodeRange codes = codeRangeOf(tensor.type);
    return {tensor.quantization->realOf(codes.lowest), tensor.quantization->realOf(codes.highest)};
}

/// Nothing if the limits of a clamp are computed.
std::optional<Bounds> activationOf(const Graph& graph, const Node& node)
{
    Bounds limits{node.facts.activation.lowest, node.facts.activation.highest};
    for (std::size_t position = 1; node.facts.kind == OpKind::Clamp && position < node.inputs.size(); ++position) {
        if (node.inputs[position] == noIndex)
            continue;
        const TensorInfo& limit = graph.tensors[node.inputs[position]];
        if (!limit.constant || limit.constant.value().count() != 1)
            return {};
        (position == 1 ? limits.lowest : limits.highest) = realValueAt(limit.constantValue(), 0);
    }
    return limits;
}

bool anyIsNarrow(const Graph& graph, const std::vector<int>& tensors)
{
    return std::ranges::any_of(tensors,
                               [&](int tensor) { return tensor != noIndex && isNarrow(graph.tensors[tensor]); });
}

void requireFloatBorders(const Model& model, const Graph& graph, const Node& node)
{
    bool crosses = anyIsNarrow(graph, node.captured);
    for (const int index : node.subgraphs) {
        const Graph& body = model.graphs[index];
        crosses = crosses || anyIsNarrow(body, body.inputs) || anyIsNarrow(body, body.outputs);
    }
    require(!crosses, "a changed precision cannot be written across the border of a subgraph");
}

/// Rows that are gathered from a table of codes get their scale only from the tensor that holds them.
bool movesBareCodes(const Graph& graph, const Node& node)
{
    return node.facts.kind >= OpKind::Identity && node.facts.kind <= OpKind::Concatenate &&
           std::ranges::all_of(node.inputs, [&](int input) {
               return input == noIndex || (isInteger(graph.tensors[input].type) && !graph.tensors[input].quantization);
           });
}

/// With the form that `choose` gives for each tensor that is narrow in `graph`.
template <class Choose>
NodeForms formsFor(const Graph& graph, const Node& node, Choose choose)
{
    const auto chosen = [&](const std::vector<int>& tensors) {
        std::map<std::size_t, Form> forms;
        for (std::size_t position = 0; position < tensors.size(); ++position) {
            if (tensors[position] != noIndex && isNarrow(graph.tensors[tensors[position]]))
                forms[position] = choose(graph.tensors[tensors[position]]);
        }
        return forms;
    };
    return {node, chosen(node.inputs), chosen(node.outputs)};
}

class Lowerer {
public:
    Lowerer(Model& model, const Writing& writing, const Cut& cut, const Spelling& spelling)
        : m_model(model), m_graph(model.graphs[cut.graph]), m_original(writing.original.graphs[cut.graph]),
          m_writing(writing), m_cut(cut), m_spelling(spelling)
    {
    }

    std::vector<WrittenNode> lower()
    {
        const bool keepsEnds = !m_writing.cut && m_cut.graph == 0;
        for (const int input : keepsEnds ? m_cut.inputs : std::vector<int>())
            convert(input, restoreEnd(input));
        std::vector<std::pair<int, int>> outputs;
        for (const int output : keepsEnds ? m_cut.outputs : std::vector<int>())
            outputs.emplace_back(restoreEnd(output), output);

        const bool isEmulating = std::ranges::any_of(m_graph.nodes, [](const Node& node) { return !!node.emulation; });
        for (const int index : m_cut.nodes) {
            const Node& node = m_graph.nodes[index];
            if (isEmulating && node.output() != noIndex)
                m_bounds[node.output()] = boundsOf(node);
            if (node.emulation)
                naming("node " + layerLabel(m_writing.model, {m_cut.graph, index}), [&] { spellOut(index); });
            else
                m_steps.push_back({node, originOf(index)});
        }
        for (const auto& [inner, output] : outputs)
            convert(inner, output);
        dropCopies(m_steps, m_copies, m_cut);
        dropUnread(m_steps, m_original, m_cut);
        return std::move(m_steps);
    }

private:
    int originOf(int node) const { return node < std::ssize(m_original.nodes) ? node : noIndex; }

    /// Gives the tensor that the nodes use in its place, which may be itself.
    int restoreEnd(int end)
    {
        const TensorInfo& before = m_original.tensors.at(end);
        if (before.type == m_graph.tensors[end].type || !isReal(before))
            return end;
        // A kernel widens its operands and narrows its results anyway, so one conversion does for two.
        const TensorInfo& now = m_graph.tensors[end];
        const bool isDetour = m_spelling.integerKernel && bitsOf(now.type) > bitsOf(before.type) &&
                              (now.producer == noIndex || now.consumers.empty());
        const int inner = isDetour ? end : addTensor(m_graph, end, formOf(now));
        m_graph.tensors[end].type = before.type;
        m_graph.tensors[end].quantization = before.quantization;
        for (Node& node : m_graph.nodes) {
            std::ranges::replace(node.inputs, end, inner);
            std::ranges::replace(node.outputs, end, inner);
        }
        return inner;
    }

    void convert(int from, int to)
    {
        for (Node& node : from == to ? std::vector<Node>() : m_spelling.convert(from, to))
            m_steps.push_back({std::move(node)});
    }

    /// Nodes that need a tensor in the same form share its conversion.
    int readAs(int tensor, const Form& form)
    {
        TensorInfo& info = m_graph.tensors[tensor];
        if (info.isVariable) {
            info.type = form.type;
            info.quantization = form.quantization;
        }
        if (formOf(info) == form)
            return tensor;
        std::vector<int>& known = m_converted[tensor];
        const auto found = std::ranges::find(known, form, [&](int other) { return formOf(m_graph.tensors[other]); });
        if (found != known.end())
            return *found;
        const bool folds = info.constant && m_spelling.foldsConstants;
        const int converted = known.emplace_back(addTensor(m_graph, tensor, form));
        if (folds) {
            const Tensor real = realValues(writtenValue(m_graph, {m_cut.graph, tensor}, m_writing.disguise));
            m_graph.tensors[converted].constant = Constant(storeAs(real, form, m_model.format->ties));
        } else {
            convert(tensor, converted);
        }
        return converted;
    }

    Bounds boundsOf(int tensor) const
    {
        const TensorInfo& info = m_graph.tensors[tensor];
        const auto known = m_bounds.find(tensor);
        return known == m_bounds.end() ? rangeOf(info) : known->second.cutTo(rangeOf(info));
    }

    /// Of the node's results, before they are limited and rounded.
    Bounds boundsOf(const Node& node) const
    {
        using enum OpKind;
        const OpKind kind = node.facts.kind;
        if (kind == Sigmoid || kind == Softmax)
            return {0, 1};
        constexpr OpKind passing[] = {Dequantize, DequantizeStep, Cast,    Identity, Reshape,
                                      Slice,      Rearrange,      MaxPool, Average,  Concatenate};
        if (std::ranges::count(passing, kind) == 0 || node.input(0) == noIndex)
            return activationOf(m_graph, node).value_or(Bounds());
        Bounds all{0, 0};
        for (const int input : kind == Concatenate ? node.inputs : std::vector{node.input(0)}) {
            const Bounds one = input == noIndex ? all : boundsOf(input);
            all = {std::min(all.lowest, one.lowest), std::max(all.highest, one.highest)};
        }
        return all;
    }

    /// Whether rounding to its output is all that the node does.
    bool onlyConverts(const Node& node) const
    {
        if (node.input(0) == noIndex || node.outputs.size() != 1 || node.output() == noIndex)
            return false;
        const TensorInfo& input = m_graph.tensors[node.input(0)];
        const TensorInfo& output = m_graph.tensors[node.output()];
        if (!isReal(input) || !isReal(output))
            return false;
        if (node.facts.kind == OpKind::Clamp && !isNarrow(input) && isNarrow(output)) {
            const std::optional<Bounds> limits = activationOf(m_graph, node);
            return limits && rangeOf(output).keepTo(*limits);
        }
        return (node.facts.kind == OpKind::Cast || node.facts.kind == OpKind::Identity) && !input.isStoredSparse;
    }

    NodeForms formsOf(int index, bool isLimited) const
    {
        const Node& node = m_graph.nodes[index];
        const OpKind kind = node.facts.kind;
        if (!node.subgraphs.empty())
            requireFloatBorders(m_model, m_graph, node);
        if (kind == OpKind::ReadShape || movesBareCodes(m_graph, node))
            return {node};
        if (kind == OpKind::ReadVariable || kind == OpKind::AssignVariable) {
            // Other nodes and graphs use the variable too, so it stays as the file has it.
            NodeForms kernel = formsFor(m_original, m_original.nodes[index], formOf);
            kernel.node = node;
            return kernel;
        }
        if (onlyConverts(node) && !isLimited)
            return {node, {}, {{0, formOf(m_graph.tensors[node.input(0)])}}};
        if (std::optional<NodeForms> kernel = m_spelling.integerKernel ? m_spelling.integerKernel(node) : std::nullopt)
            return std::move(*kernel);
        return formsFor(m_graph, node, [](const TensorInfo&) { return floatForm; });
    }

    void spellOut(int index)
    {
        const Node& emulated = m_graph.nodes[index];
        const Emulation emulation = emulated.emulation.value_or(Emulation());
        require(!emulation.truncates, "no operator truncates to bfloat16, so it cannot be written");
        require(!emulation.roundsData,
                "quantizing while the model runs can be simulated, but only a converter can write it");
        bool isLimited = false;
        if (const int output = emulated.output(); output != noIndex) {
            const Bounds limits{emulation.lowest, emulation.highest};
            isLimited = !boundsOf(output).keepTo(limits);
            m_bounds[output] = m_bounds[output].cutTo(limits);
        }

        auto [node, inputs, outputs] = formsOf(index, isLimited);
        for (const auto& [position, form] : inputs)
            node.inputs[position] = readAs(node.inputs[position], form);
        std::vector<std::pair<int, int>> results;
        for (const auto& [position, form] : outputs) {
            const int stored = node.outputs[position];
            if (formOf(m_graph.tensors[stored]) != form)
                results.emplace_back(node.outputs[position] = addTensor(m_graph, stored, form), stored);
        }
        const int limited = node.output();
        if (isLimited && !(m_spelling.fuseLimits && m_spelling.fuseLimits(node, emulation)))
            node.outputs[0] = addTensor(m_graph, limited, formOf(m_graph.tensors[limited]));

        if (onlyConverts(emulated))
            m_copies.insert(m_steps.size());
        m_steps.push_back({node, originOf(index)});
        if (node.output() != limited)
            m_steps.push_back({m_spelling.limit(node.output(), limited, emulation)});
        for (const auto& [result, stored] : results)
            convert(result, stored);
    }

    const Model& m_model;
    Graph& m_graph;
    const Graph& m_original;
    const Writing& m_writing;
    const Cut& m_cut;
    const Spelling& m_spelling;
    std::vector<WrittenNode> m_steps;
    /// Positions among the steps.
    std::set<std::size_t> m_copies;
    /// By tensor: those that hold its values in other forms.
    std::map<int, std::vector<int>> m_converted;
    std::map<int, Bounds> m_bounds;
};

} // namespace

bool isNarrow(const TensorInfo& tensor)
{
    return tensor.quantization ? isInteger(tensor.type) : isSmallFloat(tensor.type) && bitsOf(tensor.type) == 16;
}

bool isReal(const TensorInfo& tensor)
{
    return tensor.type == ElementType::Float32 || isNarrow(tensor);
}

Form formOf(const TensorInfo& tensor)
{
    return {tensor.type, {}, isInteger(tensor.type) ? tensor.quantization : nullptr};
}

int addTensor(Graph& graph, int like, std::string_view role, const Tensor& value)
{
    TensorInfo added{.name = fmt::format("{}_{}_{}", graph.tensors[like].name, role, graph.tensors.size()),
                     .type = value ? value.type() : ElementType::Float32,
                     .shape = value ? value.shape() : graph.tensors[like].shape,
                     .quantization = value.quantization(),
                     .constant = value ? Constant(value) : Constant()};
    graph.tensors.push_back(std::move(added));
    return static_cast<int>(graph.tensors.size()) - 1;
}

int addTensor(Graph& graph, int like, const Form& form)
{
    const int added = addTensor(graph, like, nameOf(form.type));
    graph.tensors[added].type = form.type;
    graph.tensors[added].quantization = form.quantization;
    return added;
}

std::vector<WrittenNode> lowered(Model& model, const Writing& writing, const Cut& cut, const Spelling& spelling)
{
    return Lowerer(model, writing, cut, spelling).lower();
}

Tensor writtenValue(const Graph& graph, TensorId id, const Disguise& disguise)
{
    const TensorInfo& info = graph.tensors[id.tensor];
    const Tensor stored = info.constant.passingValue();
    // What a writer has added has no consumers, and is in disguise already.
    return (info.consumers.empty() ? stored : disguise.valueOf(id, stored)).withQuantization(info.quantization);
}

} // namespace layerscope
