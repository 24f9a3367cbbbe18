#include "engine/delegation/evidence/record.h"

#include "model/base/encoding.h"
#include "model/base/text.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>

namespace layerscope::evidence {

Lines linesOf(std::string_view bytes)
{
    static const RE2 colourCode("\x1b\\[[0-9;]*[A-Za-z]");
    std::string text = decodeText(bytes);
    RE2::GlobalReplace(&text, colourCode, "");
    // A log that was copied from a web page has spaces that do not break.
    RE2::GlobalReplace(&text, "\u00A0", " ");
    std::ranges::replace(text, '\r', '\n');
    Lines lines;
    for (const std::string_view line : split(text, '\n')) {
        if (!trimmed(line).empty())
            lines.emplace_back(line.substr(0, line.find_last_not_of(" \t") + 1));
    }
    return lines;
}

void requireFormat(const Model& model, const ModelFormat* format)
{
    require(model.format == format, "it is from another model: it describes a {} model, and this one is {}",
            nameOf(format), nameOf(model.format));
}

void requireNodeCount(const Graph& graph, std::int64_t count)
{
    require(count == std::ssize(graph.nodes), "it is from another model: it has {}, and the model {}",
            plural(count, "node"), graph.nodes.size());
}

void requireOperator(const Graph& graph, int node, std::string_view op)
{
    require(op == graph.nodes[node].op, "it is from another model: its node {} is {}, and the model's is {}", node, op,
            graph.nodes[node].op);
}

Delegation emptyRecord(const Model& model, std::string source)
{
    Delegation record{.provenance = Provenance::Recorded, .source = std::move(source)};
    for (const Graph& graph : model.graphs)
        record.graphs.push_back(assemble(graph, {}, verdictsFor(graph, Cause::Unknown)));
    return record;
}

std::vector<Verdict> verdictsFor(const Graph& graph, Cause cause)
{
    Verdict verdict;
    if (cause != Cause::None)
        verdict = cause == Cause::Unknown ? unplaced("the evidence does not cover it") : unexplained();
    return {graph.nodes.size(), verdict};
}

Verdict unexplained()
{
    return {Cause::Unexplained, "no reason recorded"};
}

Verdict unplaced(std::string_view why)
{
    return {Cause::Unknown, fmt::format("not placed: {}", why)};
}

GraphDelegation regroup(const Model& model, int graph, const std::string& delegateName, std::vector<Verdict> verdicts,
                        PartitionLimits limits)
{
    const Offer offer{
        .delegateName = delegateName, .limits = limits, .verdicts = std::move(verdicts), .isRecord = true};
    return partition(model.graphs[graph], model.format, {&offer, 1});
}

std::vector<int> takeNodesBetween(const Graph& graph, const std::vector<int>& inputs, const std::vector<int>& outputs,
                                  std::vector<bool>& isTaken)
{
    const std::set<int> boundary(inputs.begin(), inputs.end());
    std::vector<int> nodes;
    for (std::vector<int> pending = outputs; !pending.empty();) {
        const int tensor = pending.back();
        pending.pop_back();
        const int producer = tensor == noIndex || boundary.contains(tensor) ? noIndex : graph.tensors[tensor].producer;
        if (producer == noIndex || isTaken[producer])
            continue;
        isTaken[producer] = true;
        nodes.push_back(producer);
        std::ranges::copy(graph.nodes[producer].operands(), std::back_inserter(pending));
    }
    return nodes;
}

namespace {

void takeWithSources(const Graph& graph, int node, Partition& kernel, std::vector<bool>& isTaken)
{
    isTaken[node] = true;
    kernel.nodes.push_back(node);
    std::ranges::copy(takeNodesBetween(graph, kernel.inputs, graph.nodes[node].inputs, isTaken),
                      std::back_inserter(kernel.nodes));
}

/// Walking back misses nodes whose results go nowhere, such as ASSIGN_VARIABLE. They show as the only possible reader
/// of one of the kernel's inputs, or as a reader of something that the kernel does not hand out.
void takeDeadEnds(const Graph& graph, Partition& kernel, std::vector<bool>& isTaken)
{
    const std::set<int> found(kernel.nodes.begin(), kernel.nodes.end());
    for (const int tensor : kernel.inputs) {
        std::vector<int> readers = graph.tensors[tensor].consumers;
        std::erase_if(readers, [&](int reader) { return isTaken[reader] && !found.contains(reader); });
        if (readers.size() == 1 && !isTaken[readers[0]])
            takeWithSources(graph, readers[0], kernel, isTaken);
    }
    for (std::size_t next = 0; next < kernel.nodes.size(); ++next) {
        for (const int tensor : graph.nodes[kernel.nodes[next]].outputs) {
            if (tensor == noIndex || std::ranges::count(kernel.outputs, tensor) > 0)
                continue;
            for (const int reader : graph.tensors[tensor].consumers) {
                if (!isTaken[reader])
                    takeWithSources(graph, reader, kernel, isTaken);
            }
        }
    }
}

void requireTensors(const Graph& graph, const std::vector<int>& tensors)
{
    for (const int tensor : tensors)
        require(tensor >= 0 && tensor < std::ssize(graph.tensors),
                "it is from another model: a kernel has tensor {}, and the model only {}", tensor,
                graph.tensors.size());
}

} // namespace

GraphDelegation fromBoundaries(const Graph& graph, std::vector<Partition> kernels)
{
    std::vector<bool> isTaken(graph.nodes.size());
    for (Partition& kernel : kernels) {
        requireTensors(graph, kernel.inputs);
        requireTensors(graph, kernel.outputs);
        kernel.nodes = takeNodesBetween(graph, kernel.inputs, kernel.outputs, isTaken);
        takeDeadEnds(graph, kernel, isTaken);
    }
    std::erase_if(kernels, [](const Partition& kernel) { return kernel.nodes.empty(); });
    return assemble(graph, std::move(kernels), verdictsFor(graph, Cause::Unexplained));
}

std::vector<int> nodesOfOperator(const Graph& graph, std::string_view op)
{
    std::vector<int> nodes;
    for (int node = 0; node < std::ssize(graph.nodes); ++node) {
        // Logs know a TFLite custom operator by its builtin code.
        if (graph.nodes[node].op == op || (op == "CUSTOM" && graph.nodes[node].domain == customDomain))
            nodes.push_back(node);
    }
    return nodes;
}

std::string_view nameOfNode(const Graph& graph, int node)
{
    const Node& subject = graph.nodes[node];
    if (!subject.name.empty() || subject.outputs.empty() || subject.outputs[0] == noIndex)
        return subject.name;
    return graph.tensors[subject.outputs[0]].name;
}

} // namespace layerscope::evidence
