#include "model/formats/tflite/read_tflite.h"

#include "model/base/error.h"
#include "model/base/text.h"
#include "model/formats/tflite/external_buffers.h"
#include "model/formats/tflite/flat_model.h"
#include "model/formats/tflite/metadata.h"
#include "model/formats/tflite/micro/arena.h"
#include "model/formats/tflite/micro/compressed_weights.h"
#include "model/formats/tflite/operator_facts.h"
#include "model/formats/tflite/options.h"
#include "model/formats/tflite/scales.h"
#include "model/formats/tflite/sparsity.h"
#include "model/graph/node_limit.h"

#include <algorithm>
#include <map>
#include <memory>
#include <span>
#include <utility>

namespace layerscope {
namespace {

using tfl::countOf;
using tfl::listOf;
using tfl::tablesOf;
using tfl::textOf;

Shape readShape(const flatbuffers::Vector<std::int32_t>* sizes)
{
    require(countOf(sizes) <= limits::rank, "rank {} is over the limit of {}", countOf(sizes), limits::rank);
    Shape shape = listOf<std::int64_t>(sizes);
    for (std::int64_t& size : shape)
        size = std::max(size, openDimension);
    return shape;
}

std::vector<std::int64_t> sparseIndices(tfl::SparseIndexVector kind, const void* table)
{
    switch (table ? kind : tfl::SparseIndexVector::NONE) {
    case tfl::SparseIndexVector::Int32Vector:
        return listOf<std::int64_t>(static_cast<const tfl::Int32Vector*>(table)->values());
    case tfl::SparseIndexVector::Uint16Vector:
        return listOf<std::int64_t>(static_cast<const tfl::Uint16Vector*>(table)->values());
    case tfl::SparseIndexVector::Uint8Vector:
        return listOf<std::int64_t>(static_cast<const tfl::Uint8Vector*>(table)->values());
    default: return {};
    }
}

Sparsity readSparsity(const tfl::SparsityParameters& stored)
{
    Sparsity sparsity{listOf<std::int64_t>(stored.traversal_order()), listOf<std::int64_t>(stored.block_map())};
    for (const tfl::DimensionMetadata* level : tablesOf(stored.dim_metadata())) {
        sparsity.levels.push_back({level->format() == tfl::DimensionType::DENSE, level->dense_size(),
                                   sparseIndices(level->array_segments_type(), level->array_segments()),
                                   sparseIndices(level->array_indices_type(), level->array_indices())});
    }
    return sparsity;
}

/// An empty constant has no bytes to tell it by: it is an empty tensor that nothing else gives a value.
void markEmptyConstants(Graph& graph)
{
    std::vector<bool> isGiven(graph.tensors.size());
    const auto mark = [&](const std::vector<int>& tensors) {
        for (const int tensor : tensors) {
            if (tensor >= 0 && tensor < std::ssize(isGiven))
                isGiven[tensor] = true;
        }
    };
    mark(graph.inputs);
    for (const Node& node : graph.nodes) {
        mark(node.outputs);
        mark(node.intermediates);
    }
    for (std::size_t index = 0; index < graph.tensors.size(); ++index) {
        TensorInfo& tensor = graph.tensors[index];
        if (!isGiven[index] && !tensor.constant && !tensor.isVariable && std::ranges::count(*tensor.shape, 0) > 0)
            tensor.constant = Constant([spec = TensorSpec{tensor.type, *tensor.shape}] { return Tensor::zeros(spec); });
    }
}

/// A compiler fixes every size, but leaves open ones in the signatures of the tensors that it keeps.
void fixCompiledShapes(Graph& graph)
{
    const auto isCompiled = [](const Node& node) { return node.op == "ethos-u" || node.op == "edgetpu-custom-op"; };
    if (std::ranges::none_of(graph.nodes, isCompiled))
        return;
    for (TensorInfo& tensor : graph.tensors)
        tensor.declaredShape = tensor.shape;
}

std::vector<int> subgraphsOf(const Attributes& attributes)
{
    std::vector<int> subgraphs;
    for (const std::string_view field : tfl::subgraphFields) {
        const AttributeValue* value = attributes.find(field);
        if (const auto* one = std::get_if<std::int64_t>(value))
            subgraphs.push_back(static_cast<int>(*one));
        else if (const auto* several = std::get_if<std::vector<std::int64_t>>(value))
            subgraphs.insert(subgraphs.end(), several->begin(), several->end());
    }
    return subgraphs;
}

void addBuiltinOptions(const char* unionName, int tag, const void* table, Node& node)
{
    if (const reflection::Object* type = table ? tfl::unionMember(unionName, tag) : nullptr)
        tfl::addOptions(*type, *static_cast<const flatbuffers::Table*>(table), node.attributes);
    if (tfl::isNewerThanSchema(unionName, tag, table))
        node.notUnderstood = "it sets an option that is newer than Layerscope, and whose meaning is not known";
}

/// Scales that are kept in other tensors. Where they cannot be read, the nodes that use them are not understood.
void addDetailedScales(const std::vector<const tfl::Tensor*>& stored, Graph& graph)
{
    std::map<int, std::string> problems;
    for (int index = 0; index < std::ssize(stored); ++index) {
        const tfl::QuantizationParameters* parameters = stored[index]->quantization();
        if (!parameters || parameters->details_type() == tfl::QuantizationDetails::NONE)
            continue;
        TensorInfo& tensor = graph.tensors[index];
        const auto read = attempt([&] { return tfl::readDetailedScales(*parameters, graph, *tensor.shape); });
        tensor.quantization = read.value_or(nullptr);
        if (!read)
            problems[index] = fmt::format("the scales of \"{}\" are not understood: {}", tensorLabel(graph, index),
                                          read.error().message());
    }
    for (Node& node : graph.nodes) {
        for (const std::vector<int>* tensors : {&node.inputs, &node.outputs}) {
            for (const int tensor : *tensors)
                node.notUnderstood = problems.contains(tensor) ? problems[tensor] : node.notUnderstood;
        }
    }
}

std::vector<NamedIndex> readTensorMaps(const std::vector<const tfl::TensorMap*>& maps, const Graph& graph)
{
    std::vector<NamedIndex> entries;
    for (const tfl::TensorMap* map : maps) {
        require(map->tensor_index() < graph.tensors.size(), "a signature names tensor {}, but there are {}",
                map->tensor_index(), graph.tensors.size());
        entries.push_back({textOf(map->name()), static_cast<int>(map->tensor_index())});
    }
    return entries;
}

/// The entry holds a version, a count of graphs and one of offsets first.
std::vector<std::int32_t> storedOffsets(const tfl::FlatModel& flat)
{
    constexpr std::size_t header = 3;
    std::size_t count = 0;
    for (const tfl::SubGraph* graph : tfl::tablesOf(flat.root().subgraphs()))
        count += tfl::countOf(graph->tensors());
    std::vector<std::int32_t> words;
    for (const tfl::Metadata* entry : tfl::tablesOf(flat.root().metadata())) {
        if (tfl::textOf(entry->name()) != "OfflineMemoryAllocation")
            continue;
        const ByteRange range = flat.rangeOfBuffer(entry->buffer());
        require(range.size / sizeof(std::int32_t) >= header, "the plan in the file is cut off");
        words.resize(range.size / sizeof(std::int32_t));
        flat.file().readInto(range.offset, std::as_writable_bytes(std::span(words)));
        const std::int64_t given = std::min<std::int64_t>(words[header - 1], std::ssize(words) - std::int64_t{header});
        require(std::cmp_equal(given, count), "the plan in the file has {}, but the model has {}",
                plural(given, "offset"), plural(static_cast<std::int64_t>(count), "tensor"));
        words.erase(words.begin(), words.begin() + header);
    }
    return words;
}

class Reader {
public:
    explicit Reader(const ModelFilePtr& file) : m_file(file), m_flat(file) {}

    Model read() const
    {
        Model model;
        for (const tfl::SubGraph* graph : tablesOf(m_flat.root().subgraphs()))
            model.graphs.push_back(readGraph(*graph));
        for (const tfl::SignatureDef* signature : tablesOf(m_flat.root().signature_defs())) {
            const std::uint32_t graph = signature->subgraph_index();
            require(graph < model.graphs.size(), "a signature names subgraph {}, but there are {}", graph,
                    model.graphs.size());
            model.signatures.push_back({textOf(signature->signature_key()), static_cast<int>(graph),
                                        readTensorMaps(tablesOf(signature->inputs()), model.graphs[graph]),
                                        readTensorMaps(tablesOf(signature->outputs()), model.graphs[graph])});
        }
        readProperties(model);
        return model;
    }

private:
    Graph readGraph(const tfl::SubGraph& stored) const
    {
        Graph graph{.name = textOf(stored.name()),
                    .inputs = listOf<int>(stored.inputs()),
                    .outputs = listOf<int>(stored.outputs())};
        const std::vector<const tfl::Tensor*> tensors = tablesOf(stored.tensors());
        graph.tensors.reserve(tensors.size());
        for (const tfl::Tensor* tensor : tensors)
            naming(fmt::format("tensor #{}", graph.tensors.size()),
                   [&] { graph.tensors.push_back(readTensor(*tensor)); });
        requireWithinNodeLimit(countOf(stored.operators()));
        graph.nodes.reserve(countOf(stored.operators()));
        for (const tfl::Operator* op : tablesOf(stored.operators()))
            naming(fmt::format("node #{}", graph.nodes.size()), [&] { graph.nodes.push_back(readNode(*op)); });
        markEmptyConstants(graph);
        fixCompiledShapes(graph);
        addDetailedScales(tensors, graph);
        tfl::spellOutCentredWeights(graph);
        tfl::addDecodedWeights(graph);
        return graph;
    }

    TensorInfo readTensor(const tfl::Tensor& stored) const
    {
        TensorInfo tensor{.name = textOf(stored.name()),
                          .type = tfl::elementTypeOf(stored.type()),
                          .shape = readShape(stored.shape()),
                          .isVariable = stored.is_variable(),
                          .isStoredSparse = stored.sparsity() != nullptr};
        tensor.declaredShape =
            countOf(stored.shape_signature()) > 0 ? readShape(stored.shape_signature()) : tensor.shape;
        tensor.quantization = tfl::readScales(stored.quantization(), tensor.shape->size());
        tensor.constant = readConstant(stored, {tensor.type, *tensor.shape});
        return tensor;
    }

    Constant readConstant(const tfl::Tensor& stored, const TensorSpec& spec) const
    {
        const ByteRange range = m_flat.rangeOfBuffer(stored.buffer());
        if (range.size == 0 && !stored.sparsity() && stored.external_buffer() == 0)
            return {};

        std::function<Tensor()> load = [file = m_file, spec, range] { return file->readTensor(spec, range); };
        if (stored.external_buffer() != 0) {
            load = [buffers = m_external, spec, id = stored.external_buffer(),
                    isSparse = stored.sparsity() != nullptr] {
                require(!isSparse, "it is sparse and kept in another file, which is not supported");
                return buffers->read(id, spec);
            };
        } else if (stored.sparsity()) {
            load = [file = m_file, spec, range, sparsity = readSparsity(*stored.sparsity())] {
                const auto count = static_cast<std::int64_t>(range.size * 8 / std::max(bitsOf(spec.type), 1));
                return densify(file->readTensor({spec.type, {count}}, range), sparsity, spec.shape);
            };
        }
        return Constant([name = textOf(stored.name()), load = std::move(load)] {
            return naming(fmt::format("the constant \"{}\"", printable(name)), load);
        });
    }

    Node readNode(const tfl::Operator& stored) const
    {
        const std::uint32_t codes = countOf(m_flat.root().operator_codes());
        require(stored.opcode_index() < codes, "it names operator code {}, but there are {}", stored.opcode_index(),
                codes);
        const tfl::OperatorCode& code = *m_flat.root().operator_codes()->Get(stored.opcode_index());
        const auto builtin = std::max(code.builtin_code(), tfl::BuiltinOperator{code.deprecated_builtin_code()});

        Node node{.op = tfl::EnumNameBuiltinOperator(builtin),
                  .version = code.version(),
                  .inputs = listOf<int>(stored.inputs()),
                  .outputs = listOf<int>(stored.outputs()),
                  .intermediates = listOf<int>(stored.intermediates())};
        addBuiltinOptions("BuiltinOptions", static_cast<int>(stored.builtin_options_type()), stored.builtin_options(),
                          node);
        addBuiltinOptions("BuiltinOptions2", static_cast<int>(stored.builtin_options_2_type()),
                          stored.builtin_options_2(), node);
        node.subgraphs = subgraphsOf(node.attributes);
        if (builtin == tfl::BuiltinOperator::CUSTOM) {
            node.op = textOf(code.custom_code());
            node.domain = customDomain;
            tfl::addCustomOptions(node.op, m_file->read(m_flat.rangeOfCustomOptions(stored)), node.attributes);
        } else if (node.op.empty()) {
            node.op = fmt::format("BUILTIN_{}", static_cast<int>(builtin));
        }
        if (const int newest = tfl::newestVersionOf(node); node.version > newest) {
            node.notUnderstood =
                fmt::format("its version is {}, and what it means after version {} is not known", node.version, newest);
        }
        return node;
    }

    void readProperties(Model& model) const
    {
        const tfl::Model& root = m_flat.root();
        if (const std::string description = textOf(root.description()); !description.empty())
            model.properties.push_back({"Description", description});
        model.properties.push_back({"Schema version", std::to_string(root.version())});
        for (const tfl::Metadata* entry : tablesOf(root.metadata())) {
            const std::string name = textOf(entry->name());
            // The runtime ignores metadata, so a damaged entry must not keep the model from opening.
            const ByteRange range =
                attempt([&] { return m_flat.rangeOfBuffer(entry->buffer()); }).value_or(ByteRange());
            if (name == "TFLITE_METADATA" && std::cmp_less(range.size, limits::modelBytesInMemory))
                readTfLiteMetadata(m_file->read(range), m_file->path(), model);
            else
                model.properties.push_back({name, metadataText(range)});
        }
    }

    /// Short text as it is, and anything else by its size.
    std::string metadataText(ByteRange range) const
    {
        constexpr std::uint64_t longestText = 1000;
        std::string text = range.size <= longestText ? m_file->read(range) : "";
        text.erase(text.find_last_not_of('\0') + 1);
        const bool isText = !text.empty() && std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
        return isText ? text : bytesText(static_cast<std::int64_t>(range.size));
    }

    ModelFilePtr m_file;
    tfl::FlatModel m_flat;
    std::shared_ptr<const tfl::ExternalBuffers> m_external = std::make_shared<const tfl::ExternalBuffers>(m_flat);
};

} // namespace

Model readTfLite(const ModelFilePtr& file)
{
    return Reader(file).read();
}

MemoryPlan planTfLiteMicro(const Model& model)
{
    require(model.file != nullptr, "only a model that was read from a file has an arena");
    const tfl::FlatModel flat(model.file);
    micro::StoredModel stored{.offsets = storedOffsets(flat)};
    for (const tfl::SubGraph* graph : tablesOf(flat.root().subgraphs())) {
        std::vector<micro::StoredTensor>& tensors = stored.graphs.emplace_back();
        for (const tfl::Tensor* tensor : tablesOf(graph->tensors())) {
            const bool hasBytes = flat.rangeOfBuffer(tensor->buffer()).size > 0;
            const bool isInside = hasBytes && flat.root().buffers()->Get(tensor->buffer())->data() != nullptr;
            tensors.push_back(
                {tfl::elementTypeOf(tensor->type()), readShape(tensor->shape()), isInside, tensor->is_variable()});
            stored.hasWeightsOutside |= (hasBytes && !isInside) || tensor->external_buffer() != 0;
        }
    }
    return micro::planArena(model, stored);
}

} // namespace layerscope
