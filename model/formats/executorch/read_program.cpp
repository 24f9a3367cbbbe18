#include "model/formats/executorch/read_program.h"

#include "model/base/text.h"
#include "model/formats/executorch/format.h"
#include "model/formats/executorch/read_method.h"
#include "model/graph/node_limit.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace layerscope::pte {
namespace {

std::vector<const flat::Method*> methodsOf(const FlatProgram& program)
{
    std::vector<const flat::Method*> methods = tablesOf(program.root().methods());
    require(!methods.empty(), "the program has no method");
    std::ranges::stable_partition(methods,
                                  [](const flat::Method* method) { return textOf(method->name()) == "forward"; });
    return methods;
}

std::vector<NamedIndex> namedTensors(const Graph& graph, const std::vector<int>& tensors)
{
    std::vector<NamedIndex> named;
    for (const int tensor : tensors)
        named.push_back({graph.tensors[tensor].name, tensor});
    return named;
}

Model modelOf(FlatProgram& program)
{
    Model model{.properties = {{"Program version", std::to_string(program.root().version())}}};
    std::set<std::string> backends;
    std::size_t nodes = 0;
    for (const flat::Method* method : methodsOf(program)) {
        const std::string name = textOf(method->name());
        Graph graph =
            naming(fmt::format("method \"{}\"", printable(name)), [&] { return readMethod(program, *method).graph; });
        requireWithinNodeLimit(nodes += graph.nodes.size());
        model.signatures.push_back({name, static_cast<int>(model.graphs.size()), namedTensors(graph, graph.inputs),
                                    namedTensors(graph, graph.outputs)});
        model.graphs.push_back(std::move(graph));
        for (const flat::Delegate* delegate : tablesOf(method->delegates()))
            backends.insert(textOf(delegate->backend()));
    }
    model.properties.push_back({"Back ends", backends.empty() ? "none" : fmt::format("{}", fmt::join(backends, ", "))});
    return model;
}

/// XNNPACK packs a copy of its weights, and keeps one workspace for the inner tensors of all its calls.
std::int64_t xnnpackBytes(const Graph& graph, const std::vector<Placement>& placements)
{
    std::map<int, MemoryBlock> inner;
    std::set<int> weights;
    for (int index = 0; index < std::ssize(graph.nodes); ++index) {
        if (!graph.nodes[index].attributes.has(callAttribute) || graph.nodes[index].domain == customDomain)
            continue;
        for (const int input : graph.nodes[index].inputs) {
            if (inner.contains(input))
                inner[input].last = index;
            else if (input != noIndex && graph.tensors[input].constant)
                weights.insert(input);
        }
        for (const int output : graph.nodes[index].outputs) {
            if (output != noIndex)
                inner[output] = {{0, output}, openOffset, graph.tensors[output].byteSize(), index, index};
        }
    }
    for (const Placement& place : placements)
        inner.erase(place.tensor);
    std::int64_t bytes = 0;
    for (const int tensor : weights)
        bytes = checkedSum(bytes, graph.tensors[tensor].byteSize());
    std::vector<MemoryBlock> blocks;
    for (const auto& [tensor, block] : inner) {
        require(block.size <= limits::tensorBytes, "\"{}\" is over the limit for a tensor", tensorLabel(graph, tensor));
        blocks.push_back(block);
    }
    return checkedSum(bytes, placeBlocks(blocks));
}

} // namespace

Model readProgram(const ModelFilePtr& file)
{
    FlatProgram program(file);
    return modelOf(program);
}

std::vector<Path> dataFilesOf(const ModelFilePtr& file)
{
    const auto find = [&] {
        FlatProgram program(file);
        modelOf(program);
        return program.dataFiles().used();
    };
    return attempt(find).value_or(std::vector<Path>());
}

MemoryPlan storedMemoryPlan(const Model& model)
{
    require(model.file != nullptr, "the plan is in the program's file, and this model has none");
    FlatProgram program(model.file);
    const flat::Method& method = *methodsOf(program).front();
    const auto [graph, placements] = readMethod(program, method);
    const Shape sizes = listOf<std::int64_t>(method.arena_sizes());

    MemoryPlan plan{.runtime = "ExecuTorch", .isStored = true};
    Shape starts(sizes.size());
    for (std::size_t arena = 1; arena < sizes.size(); ++arena) {
        require(sizes[arena] >= 0, "arena {} has {} bytes, expected 0 or more", arena, sizes[arena]);
        starts[arena] = std::exchange(plan.plannedBytes, checkedSum(plan.plannedBytes, sizes[arena]));
    }
    for (int node = noIndex; node < std::ssize(graph.nodes); ++node)
        plan.steps.push_back({0, node});
    for (const Placement& place : placements) {
        const std::uint64_t room = place.arena > 0 && place.arena < sizes.size() ? sizes[place.arena] : 0;
        require(room > 0 && place.offset <= room && place.size <= room - place.offset,
                "the plan puts {} bytes at offset {} of arena {}, which has {}", place.size, place.offset, place.arena,
                room);
        plan.blocks.push_back({{0, place.tensor},
                               starts[place.arena] + static_cast<std::int64_t>(place.offset),
                               static_cast<std::int64_t>(place.size),
                               place.firstNode + 1,
                               std::max(place.firstNode, place.lastNode) + 1});
    }
    if (sizes.size() > 2)
        plan.notes.push_back(fmt::format("The method's {} arenas are laid one after another.", sizes.size() - 1));
    if (const std::int64_t bytes = xnnpackBytes(graph, placements); bytes > 0) {
        plan.persistentBytes = bytes;
        plan.notes.emplace_back(
            "The estimate is what XNNPACK allocates for itself: a copy of its weights, and room for "
            "its inner tensors.");
    }
    if (std::ranges::count(graph.nodes, customDomain, &Node::domain) > 0)
        plan.notes.emplace_back("What a compiled node allocates for itself is not known, and not counted.");
    plan.notes.emplace_back("The runtime's own tables and the kernels' temporary memory are not counted.");
    return plan;
}

} // namespace layerscope::pte
