#include "engine/stepping/breakpoint.h"

#include "engine/stepping/interpreter.h"
#include "model/base/text.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

using Kind = Breakpoint::Kind;

double numberIn(std::string_view text)
{
    const std::optional<double> number = parseNumber(text);
    require(number && !std::isnan(*number), "\"{}\" is not a number", text);
    return *number;
}

int indexIn(std::string_view text)
{
    const std::optional<std::int64_t> index = parseInteger(text.starts_with('#') ? text.substr(1) : text);
    require(index && *index >= 0 && std::in_range<int>(*index), "\"{}\" is not an index", text);
    return static_cast<int>(*index);
}

Breakpoint parseCondition(std::string_view text)
{
    const std::size_t sign = std::min(text.find_first_of("=<>"), text.size());
    const std::string head = lowercase(trimmed(text.substr(0, sign))).append(text.substr(sign, 1));
    const std::string_view rest = trimmed(text.substr(std::min(sign + 1, text.size())));
    if (head == "nonfinite")
        return {.kind = Kind::NonFinite};
    if (head == "op=")
        return {.kind = Kind::Operator, .op = std::string(rest)};
    if (head == "sqnr<")
        return {.kind = Kind::Sqnr, .least = numberIn(rest)};
    if (const auto parts = split(rest, ':'); head == "node=" && parts.size() <= 2)
        return {.kind = Kind::Node, .node = {parts.size() == 2 ? indexIn(parts[0]) : 0, indexIn(parts.back())}};
    if (head == "clipped>") {
        const double share = rest.ends_with('%') ? numberIn(rest.substr(0, rest.size() - 1)) / 100 : numberIn(rest);
        require(share >= 0 && share <= 1, "the share is {}, expected 0 to 1, or a percentage with %", share);
        return {.kind = Kind::Clipped, .most = share};
    }
    const auto ends = split(rest, ',');
    require(head == "outside=" && ends.size() == 2,
            "expected node=N, op=TYPE, nonfinite, clipped>FRACTION, sqnr<DB or outside=LOW,HIGH");
    require(numberIn(ends[0]) <= numberIn(ends[1]), "the range ends before it starts");
    return {.kind = Kind::Outside, .least = numberIn(ends[0]), .most = numberIn(ends[1])};
}

bool isOperator(const Node& node, const std::string& op)
{
    return lowercase(node.op) == lowercase(op) || node.qualifiedOp() == op;
}

std::optional<std::string> offendingValue(const Breakpoint& breakpoint, const Tensor& output)
{
    if (!isFloat(output.type()) && (breakpoint.kind == Kind::NonFinite || !output.quantization()))
        return std::nullopt;
    const Tensor real = realValues(output);
    const std::span<const float> values = real.values<float>();
    const auto found = std::ranges::find_if(values, [&](float value) {
        return breakpoint.kind == Kind::NonFinite ? !std::isfinite(value)
                                                  : !(value >= breakpoint.least && value <= breakpoint.most);
    });
    if (found == values.end())
        return std::nullopt;
    return fmt::format("element {} is {}", found - values.begin(), numberText(*found));
}

/// The evidence, which is empty for a breakpoint on a place; nothing if the condition is not met.
std::optional<std::string> evidenceFor(const Breakpoint& breakpoint, const Node& node, const Step& step,
                                       const SqnrByTensor& sqnr)
{
    const auto when = [](bool met, const std::string& evidence = {}) {
        return met ? std::optional(evidence) : std::nullopt;
    };
    switch (breakpoint.kind) {
    case Kind::Node: return when(step.id == breakpoint.node);
    case Kind::Operator: return when(isOperator(node, breakpoint.op));
    case Kind::Clipped:
        return when(step.record.clippedShare > breakpoint.most, percentText(step.record.clippedShare) + " clipped");
    case Kind::Sqnr:
        for (const int output : node.outputs) {
            const auto figure = sqnr.find({step.id.graph, output});
            if (figure != sqnr.end() && !(figure->second >= breakpoint.least))
                return fmt::format("total SQNR {:.1f} dB", figure->second);
        }
        break;
    case Kind::NonFinite:
    case Kind::Outside:
        for (const Tensor& output : step.result.outputs) {
            if (auto evidence = offendingValue(breakpoint, output))
                return evidence;
        }
    }
    return std::nullopt;
}

} // namespace

Breakpoint parseBreakpoint(std::string_view text)
{
    Breakpoint breakpoint = naming(fmt::format("the breakpoint \"{}\"", text), [&] { return parseCondition(text); });
    breakpoint.text = trimmed(text);
    return breakpoint;
}

std::string breakpointTextFor(NodeId node)
{
    return node.graph == 0 ? fmt::format("node={}", node.node) : fmt::format("node={}:{}", node.graph, node.node);
}

void checkBreakpoint(const Breakpoint& breakpoint, const Model& model)
{
    if (breakpoint.kind == Kind::Node) {
        const auto [graph, node] = breakpoint.node;
        const std::size_t nodes = graph < std::ssize(model.graphs) ? model.graphs[graph].nodes.size() : 0;
        require(std::cmp_less(node, nodes), "the breakpoint \"{}\": that graph has {} nodes", breakpoint.text, nodes);
    }
    const auto hasOperator = [&](const Graph& graph) {
        return std::ranges::any_of(graph.nodes, [&](const Node& node) { return isOperator(node, breakpoint.op); });
    };
    require(breakpoint.kind != Kind::Operator || std::ranges::any_of(model.graphs, hasOperator),
            "the breakpoint \"{}\": the model has no such operator", breakpoint.text);
}

std::optional<std::string> breakReason(std::span<const Breakpoint> breakpoints, const Model& model, const Step& step,
                                       const SqnrByTensor& sqnr)
{
    const Node& node = model.graphs[step.id.graph].nodes[step.id.node];
    for (const Breakpoint& breakpoint : breakpoints) {
        if (const auto evidence = evidenceFor(breakpoint, node, step, sqnr))
            return evidence->empty() ? breakpoint.text : fmt::format("{} ({})", breakpoint.text, *evidence);
    }
    return std::nullopt;
}

} // namespace layerscope
