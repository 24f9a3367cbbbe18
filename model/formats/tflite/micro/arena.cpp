#include "model/formats/tflite/micro/arena.h"

#include "model/base/error.h"
#include "model/base/text.h"
#include "model/graph/node_numbers.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <utility>

namespace layerscope::micro {
namespace {

/// Placing blocks takes time by the square of their number.
constexpr std::size_t mostBlocks = 10'000;
constexpr std::size_t mostSteps = 100'000;
constexpr std::size_t mostOperatorsNamed = 5;

/// The runtime's own structures on a 32-bit target.
constexpr std::int64_t allocatorBytes = 256;
constexpr std::int64_t bytesPerGraph = 16;
constexpr std::int64_t bytesPerTensor = 12;
constexpr std::int64_t bytesPerNode = 32;
constexpr std::int64_t bytesPerScratchBuffer = 4;
constexpr std::int64_t bytesPerInputOrOutput = 64;
constexpr std::int64_t bytesPerVariable = 24;

using StoredTensors = std::vector<StoredTensor>;

std::int64_t padded(std::int64_t bytes)
{
    require(bytes <= limits::tensorBytes, "a buffer would take {}", bytesText(bytes));
    return roundUp(bytes, bufferAlignment);
}

/// A few kernels work out their output's shape, whatever the file says. The file's is right unless it is a placeholder.
void reshapeOutputs(const Graph& graph, StoredTensors& tensors)
{
    static const std::set<std::string_view> reshaping{"RESHAPE", "DEPTH_TO_SPACE", "SPACE_TO_DEPTH", "EMBEDDING_LOOKUP",
                                                      "GATHER",  "GATHER_ND",      "L2_POOL_2D"};
    const bool hasFileShapes = std::ranges::all_of(
        graph.inputs, [&](int input) { return graph.tensors[input].shape == tensors[input].shape; });
    for (const Node& node : graph.nodes) {
        if (hasFileShapes && reshaping.contains(node.op) && node.output() != noIndex &&
            graph.tensors[node.output()].hasFixedShape())
            tensors[node.output()].shape = *graph.tensors[node.output()].shape;
    }
}

StoredTensors settled(StoredTensors tensors, const Graph& graph)
{
    tensors.resize(graph.tensors.size(), {.hasPlace = true});
    reshapeOutputs(graph, tensors);
    for (const Node& node : graph.nodes) {
        if (node.facts.kind == OpKind::VariableHandle && node.output() != noIndex)
            tensors[node.output()].hasPlace = true;
    }
    for (int index = 0; index < std::ssize(tensors); ++index) {
        if (std::ranges::any_of(tensors[index].shape, [](std::int64_t size) { return size < 0; }))
            fail("the size of tensor #{} is open, and TFLite Micro needs all sizes fixed", index);
    }
    return tensors;
}

class Planner {
public:
    Planner(const Model& model, const StoredModel& stored) : m_model(model), m_offsets(stored.offsets)
    {
        require(stored.graphs.size() == model.graphs.size(), "the model is not as its file has it");
        require(std::ranges::none_of(m_offsets, [](std::int32_t offset) { return offset < openOffset; }),
                "the plan in the file has a negative offset");
        for (std::size_t graph = 0; graph < model.graphs.size(); ++graph) {
            m_tensors.push_back(settled(stored.graphs[graph], model.graphs[graph]));
            m_lives.emplace_back(m_tensors.back().size());
            m_storedCounts.push_back(static_cast<int>(stored.graphs[graph].size()));
        }
    }

    MemoryPlan plan()
    {
        // What nothing ever writes is held in a step of its own, before all others.
        m_plan.steps.push_back({0, noIndex});
        walk(0, 0);
        addTensors();
        addKernels();
        require(m_plan.blocks.size() <= mostBlocks, "it has {} buffers, and no more than {} are planned",
                m_plan.blocks.size(), mostBlocks);
        dropFirstStepIfEmpty();
        m_plan.plannedBytes = placeBlocks(m_plan.blocks);
        m_plan.persistentBytes = roundUp(m_kept, bufferAlignment);
        addNotes();
        return std::move(m_plan);
    }

private:
    struct Life {
        int first = 0;
        int last = 0;
    };

    int now() const { return static_cast<int>(m_plan.steps.size()) - 1; }

    void begin(int graph, const std::vector<int>& tensors)
    {
        for (const int tensor : tensors) {
            if (tensor != noIndex && m_lives[graph][tensor].first == 0)
                m_lives[graph][tensor].first = now();
        }
    }

    void prolong(int graph, const std::vector<int>& tensors)
    {
        for (const int tensor : tensors) {
            if (tensor != noIndex)
                m_lives[graph][tensor].last = now();
        }
    }

    /// A node's tensors live through all steps of its subgraphs.
    void walk(int index, int depth)
    {
        require(depth <= limits::graphNesting && m_plan.steps.size() <= mostSteps,
                "its graphs call each other too deeply or too often");
        const Graph& graph = m_model.graphs[index];
        m_plan.steps.push_back({index, noIndex});
        begin(index, graph.inputs);
        prolong(index, graph.inputs);
        for (int position = 0; position < std::ssize(graph.nodes); ++position) {
            const Node& node = graph.nodes[position];
            m_plan.steps.push_back({index, position});
            m_nodeLives.try_emplace({index, position}, Life{now()});
            begin(index, node.outputs);
            for (const int subgraph : hasKernel(node) ? std::span(node.subgraphs) : std::span<const int>())
                walk(subgraph, depth + 1);
            prolong(index, node.inputs);
            prolong(index, node.outputs);
            m_nodeLives[{index, position}].last = now();
        }
        begin(index, graph.outputs);
        prolong(index, graph.outputs);
    }

    void addTensors()
    {
        std::size_t position = 0;
        for (int graph = 0; graph < std::ssize(m_tensors); ++graph) {
            m_kept += bytesPerGraph + m_storedCounts[graph] * bytesPerTensor;
            for (int index = 0; index < m_storedCounts[graph]; ++index, ++position) {
                const StoredTensor& tensor = m_tensors[graph][index];
                const std::int64_t offset = m_offsets.empty() ? openOffset : m_offsets[position];
                const auto [first, last] = m_lives[graph][index];
                if (tensor.isVariable && offset == openOffset)
                    m_kept += padded(tensor.bytes());
                else if ((tensor.isVariable || !tensor.hasPlace) && tensor.bytes() > 0)
                    m_plan.blocks.push_back({{graph, index}, offset, padded(tensor.bytes()), first, last});
            }
        }
        m_kept += std::ssize(m_model.main().inputs) * bytesPerInputOrOutput;
        m_kept += std::ssize(m_model.main().outputs) * bytesPerInputOrOutput;
    }

    void addKernels()
    {
        for (int index = 0; index < std::ssize(m_model.graphs); ++index) {
            const Graph& graph = m_model.graphs[index];
            for (int node = 0; node < std::ssize(graph.nodes); ++node) {
                naming(layerLabel(m_model, {index, node}),
                       [&] { addKernel({index, node}, {graph, m_tensors[index], graph.nodes[node]}); });
            }
        }
    }

    void addKernel(NodeId id, const KernelSite& site)
    {
        m_kept += bytesPerNode + keptBytes(site);
        if (!hasKernel(site.node))
            m_missing.insert(site.node.op);
        const auto life = m_nodeLives.find(id);
        for (const std::int64_t size : scratchBuffers(site)) {
            m_kept += bytesPerScratchBuffer;
            if (size > 0 && life != m_nodeLives.end())
                m_plan.blocks.push_back({{id.graph}, openOffset, padded(size), life->second.first, life->second.last});
        }
        const int handle = site.node.facts.kind == OpKind::AssignVariable ? site.node.input(0) : noIndex;
        const int maker = handle == noIndex ? noIndex : site.graph.tensors[handle].producer;
        if (maker != noIndex && m_variables.insert(site.graph.nodes[maker].facts.variable).second)
            m_kept += bytesPerVariable + padded(site.input(1).bytes());
    }

    void dropFirstStepIfEmpty()
    {
        if (std::ranges::count(m_plan.blocks, 0, &MemoryBlock::first) > 0)
            return;
        m_plan.steps.erase(m_plan.steps.begin());
        for (MemoryBlock& block : m_plan.blocks) {
            --block.first;
            --block.last;
        }
    }

    void addNotes()
    {
        m_plan.isStored = !m_offsets.empty();
        if (!m_missing.empty()) {
            std::vector<std::string> names(m_missing.begin(), m_missing.end());
            if (names.size() > mostOperatorsNamed) {
                names.resize(mostOperatorsNamed);
                names.push_back(fmt::format("and {} more", m_missing.size() - mostOperatorsNamed));
            }
            m_plan.notes.push_back(fmt::format(
                "TFLite Micro has no kernel for {}, so no scratch buffers are counted there.", fmt::join(names, ", ")));
        }
        m_plan.notes.emplace_back("This is with the reference kernels on a 32-bit target. Optimized ones, such as "
                                  "CMSIS-NN's, ask for scratch buffers of their own.");
    }

    const Model& m_model;
    std::vector<std::int32_t> m_offsets;
    /// These three are by graph.
    std::vector<StoredTensors> m_tensors;
    std::vector<std::vector<Life>> m_lives;
    std::vector<int> m_storedCounts;
    std::map<NodeId, Life> m_nodeLives;
    std::set<std::string> m_variables;
    std::set<std::string> m_missing;
    std::int64_t m_kept = allocatorBytes;
    MemoryPlan m_plan{.runtime = "TFLite Micro"};
};

} // namespace

MemoryPlan planArena(const Model& model, const StoredModel& stored)
{
    MemoryPlan plan = Planner(model, stored).plan();
    if (stored.hasWeightsOutside) {
        plan.notes.emplace_back(
            "The weights lie outside the FlatBuffer, where TFLite Micro does not read them. It takes them for "
            "empty tensors of the arena, so the model will not work there until they are stored inside.");
        std::ranges::rotate(plan.notes, plan.notes.end() - 1);
    }
    return plan;
}

} // namespace layerscope::micro
