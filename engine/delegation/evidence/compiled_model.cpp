#include "engine/delegation/evidence/evidence.h"
#include "engine/delegation/evidence/record.h"
#include "model/base/text.h"
#include "model/formats/tflite/format.h"

#include <algorithm>
#include <array>
#include <map>

namespace layerscope {
namespace {

/// An operator that holds a compiled partition. Some of its tensors carry the program and its memory, not data.
struct CompiledOperator {
    std::string_view op;
    std::string_view title;
    std::size_t leadingInputs = 0;
    std::size_t trailingInputs = 0;
    std::size_t trailingOutputs = 0;
};

constexpr auto compiledOperators = std::to_array<CompiledOperator>({
    {"ethos-u", "Ethos-U", 4},
    {"edgetpu-custom-op", "Edge TPU"},
    {"NeutronGraph", "Neutron", 0, 3, 1},
    {"NeutronOp", "Neutron", 0, 3, 1},
    {"DISPATCH_OP", "LiteRT dispatch"},
    {"EPContext", "ONNX Runtime"},
});

const CompiledOperator* compiledOperatorOf(const Node& node)
{
    const auto* const found = std::ranges::find(compiledOperators, node.op, &CompiledOperator::op);
    return found == compiledOperators.end() ? nullptr : found;
}

const CompiledOperator* firstCompiledOperator(const Model& model)
{
    for (const Graph& graph : model.graphs) {
        for (const Node& node : graph.nodes) {
            if (const CompiledOperator* compiled = compiledOperatorOf(node))
                return compiled;
        }
    }
    return nullptr;
}

std::vector<int> without(const std::vector<int>& tensors, std::size_t leading, std::size_t trailing)
{
    std::vector<int> kept;
    for (std::size_t position = leading; position + trailing < tensors.size(); ++position) {
        if (tensors[position] != noIndex)
            kept.push_back(tensors[position]);
    }
    return kept;
}

/// With its data tensors, but no nodes yet.
Partition kernelOf(const Node& node)
{
    const CompiledOperator& compiled = *compiledOperatorOf(node);
    return {.delegateName = node.op == "EPContext" ? node.attributes.text("source", node.op) : node.op,
            .inputs = without(node.inputs, compiled.leadingInputs, compiled.trailingInputs),
            .outputs = without(node.outputs, 0, compiled.trailingOutputs)};
}

Verdict leftByCompiler()
{
    return {Cause::Unexplained, "the compiler left it on the CPU"};
}

/// Type, size and scale. Compilers reshape tensors at the boundary, and leave ONNX scales outside it.
std::string fingerprintOf(const TensorInfo& tensor)
{
    const QuantizationPtr& quantization = tensor.quantization;
    return fmt::format("{} {}{}", bytesText(tensor.byteSize()), nameOf(tensor.type),
                       quantization ? fmt::format(" of scale {}", quantization->scale()) : "");
}

/// Lays one graph of a compiled model over the graph that it was made from.
class CompiledGraphMatcher {
public:
    CompiledGraphMatcher(const Graph& original, const Graph& compiled, const ModelFormat* format)
        : m_original(original), m_compiled(compiled), m_format(format), m_isTaken(original.nodes.size()),
          m_verdicts(original.nodes.size(), evidence::unplaced("no node of the compiled model accounts for it"))
    {
        for (int tensor = 0; tensor < std::ssize(original.tensors); ++tensor) {
            const TensorInfo& info = original.tensors[tensor];
            if (!info.constant)
                m_tensors.emplace(info.name.empty() ? fingerprintOf(info) : info.name, tensor);
        }
    }

    GraphDelegation map()
    {
        for (const Node& node : m_compiled.nodes) {
            if (compiledOperatorOf(node) == nullptr)
                keepOnCpu(node);
        }
        std::vector<Partition> partitions;
        for (const int node : m_compiled.order) {
            if (compiledOperatorOf(m_compiled.nodes[node]) == nullptr)
                continue;
            if (Partition partition = replacedBy(m_compiled.nodes[node]); !partition.nodes.empty())
                partitions.push_back(std::move(partition));
        }
        return assemble(m_original, std::move(partitions), m_verdicts);
    }

private:
    /// By name, also of a copy that Vela made, or by its fingerprint if it has no name in the original.
    int twinOf(int tensor) const
    {
        if (tensor == noIndex)
            return noIndex;
        const TensorInfo& info = m_compiled.tensors[tensor];
        for (const std::string& key : {info.name, info.name.substr(0, info.name.rfind("_copy")), fingerprintOf(info)}) {
            if (m_tensors.count(key) == 1)
                return m_tensors.find(key)->second;
        }
        return noIndex;
    }

    int requireTwinOf(int tensor) const
    {
        const TensorInfo& info = m_compiled.tensors[tensor];
        const int twin = twinOf(tensor);
        require(twin != noIndex, "it is from another model: the original has no tensor \"{}\"", info.name);
        const TensorInfo& original = m_original.tensors[twin];
        const bool isComparable = m_format == &tfLiteFormat && info.hasFixedShape() && original.hasFixedShape();
        require(!isComparable || fingerprintOf(info) == fingerprintOf(original),
                "it is from another model: its tensor \"{}\" is {}, and the original's {}", info.name,
                fingerprintOf(info), fingerprintOf(original));
        return twin;
    }

    /// A node that has no output to know it by is the first of its operator that reads the same tensor.
    void keepOnCpu(const Node& node)
    {
        const int output = node.outputs.empty() ? noIndex : twinOf(node.outputs[0]);
        const int input = twinOf(node.input(0));
        const auto fits = [&](int candidate) {
            return candidate != noIndex && !m_isTaken[candidate] && m_original.nodes[candidate].op == node.op;
        };
        int twin = output == noIndex ? noIndex : m_original.tensors[output].producer;
        if (!fits(twin)) {
            const std::vector<int>& candidates =
                input == noIndex ? m_original.order : m_original.tensors[input].consumers;
            const auto found = std::ranges::find_if(candidates, fits);
            twin = found == candidates.end() ? noIndex : *found;
        }
        if (twin != noIndex) {
            m_isTaken[twin] = true;
            m_verdicts[twin] = leftByCompiler();
        }
    }

    Partition replacedBy(const Node& node)
    {
        Partition kernel = kernelOf(node);
        std::vector<int> inputs;
        std::vector<int> outputs;
        for (const int tensor : kernel.inputs)
            inputs.push_back(twinOf(tensor));
        for (const int tensor : kernel.outputs) {
            // Recurrent state goes in and comes out again.
            if (std::ranges::count(kernel.inputs, tensor) == 0 && !m_compiled.tensors[tensor].isVariable)
                outputs.push_back(requireTwinOf(tensor));
        }
        // Vela hands results to its next node in scratch memory, without a tensor; the readers of the inputs are then
        // all that is known to be here.
        for (const int input : outputs.empty() ? inputs : std::vector<int>{}) {
            const std::vector<int> readers =
                input == noIndex ? std::vector<int>{} : m_original.tensors[input].consumers;
            const auto first = std::ranges::find_if(readers, [&](int reader) { return !m_isTaken[reader]; });
            if (first != readers.end())
                std::ranges::copy(m_original.nodes[*first].outputs, std::back_inserter(outputs));
        }
        kernel.nodes = evidence::takeNodesBetween(m_original, inputs, outputs, m_isTaken);
        return kernel;
    }

    const Graph& m_original;
    const Graph& m_compiled;
    const ModelFormat* m_format;
    std::multimap<std::string, int> m_tensors;
    std::vector<bool> m_isTaken;
    std::vector<Verdict> m_verdicts;
};

} // namespace

bool isCompiled(const Model& model)
{
    return firstCompiledOperator(model) != nullptr;
}

Delegation compiledNodesOf(const Model& model)
{
    const CompiledOperator* kind = firstCompiledOperator(model);
    require(kind != nullptr, "the model has no compiled nodes");
    Delegation record{.provenance = Provenance::Recorded,
                      .source = fmt::format("Compiled for {}", kind->title),
                      .notes = {"A compiled node hides the operators that it replaced. To see them, open the original "
                                "model with this one as its evidence."},
                      .isOpaque = true};
    for (const Graph& graph : model.graphs) {
        std::vector<Partition> kernels;
        for (int node = 0; node < std::ssize(graph.nodes); ++node) {
            if (compiledOperatorOf(graph.nodes[node]) != nullptr)
                kernels.push_back({.delegateName = kernelOf(graph.nodes[node]).delegateName, .nodes = {node}});
        }
        record.graphs.push_back(assemble(graph, kernels, std::vector(graph.nodes.size(), leftByCompiler())));
    }
    return record;
}

Delegation evidence::readCompiledModel(const Model& original, const Model& compiled)
{
    requireFormat(original, compiled.format);
    const auto isVelasMark = [](const Property& property) { return property.value.starts_with("Vela "); };
    // Vela writes a model even if it can take nothing.
    const CompiledOperator* kind = std::ranges::any_of(compiled.properties, isVelasMark)
                                       ? compiledOperators.data()
                                       : firstCompiledOperator(compiled);
    require(kind != nullptr, "found a model without compiled nodes; the original is the model to open, and the "
                             "compiled one its evidence");
    if (isCompiled(original)) {
        require(std::filesystem::equivalent(original.path, compiled.path),
                "the open model is itself compiled; expected the original that this one was made from");
        return compiledNodesOf(original);
    }
    require(original.graphs.size() == compiled.graphs.size(), "it is from another model: it has {}, and the model {}",
            plural(std::ssize(compiled.graphs), "graph"), original.graphs.size());
    Delegation record{.provenance = Provenance::Recorded, .source = fmt::format("Compiled for {}", kind->title)};
    for (std::size_t graph = 0; graph < original.graphs.size(); ++graph)
        record.graphs.push_back(
            CompiledGraphMatcher(original.graphs[graph], compiled.graphs[graph], original.format).map());
    const auto hasNoOutput = [](const Node& node) {
        return compiledOperatorOf(node) != nullptr && node.outputs.empty();
    };
    if (std::ranges::any_of(compiled.main().nodes, hasNoOutput))
        record.notes.emplace_back("Some compiled nodes pass results on in scratch memory, so which of them holds a "
                                  "delegated node is an estimate.");
    return record;
}

} // namespace layerscope
