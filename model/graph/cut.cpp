#include "model/graph/cut.h"

#include "model/base/error.h"
#include "model/base/text.h"

#include <algorithm>
#include <set>

namespace layerscope {
namespace {

bool isHandle(const Graph& graph, int tensor)
{
    return tensor != noIndex && graph.tensors[tensor].type == ElementType::Resource;
}

/// A handle cannot be fed from outside, and a variable cannot be read before it is initialized.
void addVariableSetup(const Graph& graph, std::set<int>& nodes)
{
    std::set<int> handles;
    for (const int node : nodes) {
        for (const int input : graph.nodes[node].inputs) {
            if (isHandle(graph, input) && graph.tensors[input].producer != noIndex)
                handles.insert(graph.tensors[input].producer);
        }
    }
    for (int node = 0; node < std::ssize(graph.nodes) && !handles.empty(); ++node) {
        if (graph.nodes[node].facts.kind == OpKind::CallOnce)
            nodes.insert(node);
    }
    nodes.merge(handles);
}

/// By tensor.
std::vector<bool> dependsOnWeightsAlone(const Graph& graph)
{
    std::vector<bool> isFixed;
    for (const TensorInfo& tensor : graph.tensors)
        isFixed.push_back(tensor.constant && !tensor.isVariable);
    for (const int index : graph.order) {
        const Node& node = graph.nodes[index];
        const std::vector<int> operands = node.operands();
        if (operands.empty() ||
            !std::ranges::all_of(operands, [&](int tensor) { return tensor == noIndex || isFixed[tensor]; }))
            continue;
        for (const int output : node.outputs) {
            if (output != noIndex)
                isFixed[output] = true;
        }
    }
    return isFixed;
}

void findInputs(const Graph& graph, const std::set<int>& chosen, Cut& cut)
{
    const std::vector<bool> isFixed = dependsOnWeightsAlone(graph);
    std::set<int> seen;
    for (const int node : cut.nodes) {
        for (const int operand : graph.nodes[node].operands()) {
            if (operand == noIndex || !seen.insert(operand).second)
                continue;
            const TensorInfo& tensor = graph.tensors[operand];
            if (!tensor.constant && !tensor.isVariable && !chosen.contains(tensor.producer))
                (isFixed[operand] ? cut.frozen : cut.inputs).push_back(operand);
        }
    }
}

void findOutputs(const Graph& graph, const std::set<int>& chosen, Cut& cut)
{
    const std::set<int> graphOutputs(graph.outputs.begin(), graph.outputs.end());
    const auto isUsed = [&](int tensor) {
        return graphOutputs.contains(tensor) || !graph.tensors[tensor].consumers.empty();
    };
    // Assigning a variable shows nothing, so the value that is assigned is an output too.
    const auto showsNothing = [&](int node) { return !chosen.contains(node) || graph.nodes[node].outputs.empty(); };
    for (const int node : cut.nodes) {
        std::vector<int> outputs = graph.nodes[node].outputs;
        std::erase_if(outputs, [&](int tensor) { return tensor == noIndex || isHandle(graph, tensor); });
        const bool isDeadEnd = std::ranges::none_of(outputs, isUsed);
        for (const int output : outputs) {
            if (isDeadEnd || graphOutputs.contains(output) ||
                std::ranges::any_of(graph.tensors[output].consumers, showsNothing))
                cut.outputs.push_back(output);
        }
    }
}

std::int64_t nodeIn(std::string_view text, std::size_t count)
{
    text = trimmed(text);
    const std::optional<std::int64_t> node = parseInteger(text.substr(text.starts_with('#') ? 1 : 0));
    require(node.has_value(), "\"{}\" is not a node's number; give a range such as 3-8, or a list such as 3-8,12",
            text);
    require(*node >= 0 && std::cmp_less(*node, count), "there is no node {}: the graph has {}", *node,
            plural(static_cast<std::int64_t>(count), "node"));
    return *node;
}

} // namespace

Cut cutOut(const Model& model, int graphIndex, const std::vector<int>& nodes)
{
    const Graph& graph = model.graphs.at(graphIndex);
    for (const int node : nodes)
        require(node >= 0 && node < std::ssize(graph.nodes), "there is no node {}: the graph has {}", node,
                graph.nodes.size());
    std::set<int> chosen(nodes.begin(), nodes.end());
    addVariableSetup(graph, chosen);

    Cut cut{.graph = graphIndex};
    std::ranges::copy_if(graph.order, std::back_inserter(cut.nodes), [&](int node) { return chosen.contains(node); });
    findInputs(graph, chosen, cut);
    findOutputs(graph, chosen, cut);
    // Weights that an edit has replaced are left without a reader, and are no result.
    const auto isSpareWeight = [&, isFixed = dependsOnWeightsAlone(graph)](int tensor) {
        return isFixed[tensor] && graph.tensors[tensor].consumers.empty() &&
               std::ranges::count(graph.outputs, tensor) == 0;
    };
    if (!std::ranges::all_of(cut.outputs, isSpareWeight))
        std::erase_if(cut.outputs, isSpareWeight);
    require(!cut.outputs.empty(),
            "nodes {} only set up or write recurrent state, and compute nothing to compare; "
            "add a node that computes a tensor",
            nodeListText(nodes));
    return cut;
}

std::vector<int> nodesComputing(const Graph& graph, int tensor, const std::function<bool(int)>& isKnown)
{
    std::set<int> nodes;
    std::vector<int> wanted{tensor};
    while (!wanted.empty()) {
        const int producer = graph.tensors.at(wanted.back()).producer;
        wanted.pop_back();
        if (producer == noIndex || !nodes.insert(producer).second)
            continue;
        for (const int operand : graph.nodes[producer].operands()) {
            if (operand != noIndex && !isKnown(operand))
                wanted.push_back(operand);
        }
    }
    return {nodes.begin(), nodes.end()};
}

std::string nodeListText(std::vector<int> nodes)
{
    std::ranges::sort(nodes);
    std::string text;
    for (auto first = nodes.begin(); first != nodes.end();) {
        const auto gap = std::adjacent_find(first, nodes.end(), [](int a, int b) { return b > a + 1; });
        const auto last = gap == nodes.end() ? gap - 1 : gap;
        text += text.empty() ? "" : ",";
        text += *first == *last ? std::to_string(*first) : fmt::format("{}-{}", *first, *last);
        first = last + 1;
    }
    return text;
}

std::vector<int> parseNodeList(std::string_view text, std::size_t count)
{
    std::set<int> nodes;
    for (const std::string_view part : split(text, ',')) {
        const std::size_t dash = part.find('-');
        const std::int64_t first = nodeIn(part.substr(0, dash), count);
        const std::int64_t last = dash == std::string_view::npos ? first : nodeIn(part.substr(dash + 1), count);
        require(first <= last, "the range {} ends before it starts", part);
        for (std::int64_t node = first; node <= last; ++node)
            nodes.insert(static_cast<int>(node));
    }
    return {nodes.begin(), nodes.end()};
}

} // namespace layerscope
