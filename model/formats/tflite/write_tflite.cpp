#include "model/formats/tflite/write_tflite.h"

#include "model/base/error.h"
#include "model/base/text.h"
#include "model/formats/tflite/flat_model.h"
#include "model/formats/tflite/integer_rules.h"
#include "model/formats/tflite/lower_node.h"
#include "model/formats/tflite/options.h"
#include "model/formats/tflite/packed_files.h"
#include "model/formats/tflite/scales.h"
#include "model/tensor/convert.h"
#include "model/tensor/packed.h"
#include "model/writing/steps.h"

#include <algorithm>
#include <map>
#include <set>

namespace layerscope {
namespace {

using flatbuffers::Offset;
using tfl::listOf;

/// Gives new indices, from 0, to old ones in the order in which they are first asked for.
class Renumbering {
public:
    int operator()(int old)
    {
        if (old == noIndex)
            return noIndex;
        const auto [entry, isNew] = m_new.try_emplace(old, static_cast<int>(m_old.size()));
        if (isNew)
            m_old.push_back(old);
        return entry->second;
    }

    std::vector<int> operator()(std::vector<int> indices)
    {
        for (int& index : indices)
            index = (*this)(index);
        return indices;
    }

    /// Lets the first `count` old indices stay as they are.
    void keep(std::size_t count)
    {
        for (std::size_t index = 0; index < count; ++index)
            (*this)(static_cast<int>(index));
    }

    /// Calls `write` with each old index, also those that `write` itself asks for.
    template <class Write>
    auto writeEach(Write write)
    {
        std::vector<decltype(write(0))> written;
        while (written.size() < m_old.size())
            written.push_back(write(m_old[written.size()]));
        return written;
    }

private:
    std::map<int, int> m_new;
    std::vector<int> m_old;
};

class Writer {
public:
    explicit Writer(const Writing& writing)
        : m_writing(writing), m_disguise(writing.disguise), m_model(writing.model), m_flat(writing.model.file)
    {
    }

    std::string write()
    {
        const tfl::Model& root = m_flat.root();
        const Cut* cut = m_writing.cut;
        m_buffers.push_back(tfl::CreateBuffer(m_builder));
        if (cut)
            m_graphs(cut->graph);
        else
            m_graphs.keep(m_model.graphs.size());
        const auto graphs = m_graphs.writeEach(
            [&](int graph) { return writeGraph(cut && graph == cut->graph ? *cut : wholeGraph(m_writing, graph)); });

        // A cut has no signatures, and none of the metadata, which may hold source paths.
        std::vector<Offset<tfl::Metadata>> metadata;
        std::vector<Offset<tfl::SignatureDef>> signatures;
        std::vector<int> oldMetadata;
        if (!cut) {
            for (const tfl::Metadata* entry : tfl::tablesOf(root.metadata())) {
                const std::string name = tfl::textOf(entry->name());
                // These list tensors and nodes by their indices.
                if (m_keepsIndices || (name != "OfflineMemoryAllocation" && name != "model_control_dependencies"))
                    metadata.push_back(tfl::CreateMetadataDirect(m_builder, name.c_str(), copyBuffer(entry->buffer())));
            }
            for (const int buffer : listOf<int>(root.metadata_buffer()))
                oldMetadata.push_back(static_cast<int>(copyBuffer(buffer)));
            for (const tfl::SignatureDef* signature : tfl::tablesOf(root.signature_defs()))
                signatures.push_back(writeSignature(*signature));
        }
        const std::string description = cut ? "Extracted by Layerscope" : tfl::textOf(root.description());
        tfl::FinishModelBuffer(m_builder,
                               tfl::CreateModelDirect(m_builder, root.version(), &m_codes, &graphs, description.c_str(),
                                                      &m_buffers, unlessEmpty(oldMetadata), unlessEmpty(metadata),
                                                      unlessEmpty(signatures)));
        std::string bytes(reinterpret_cast<const char*>(m_builder.GetBufferPointer()), m_builder.GetSize());
        if (!cut)
            tfl::appendPackedFiles(m_flat.file(), bytes);
        return bytes;
    }

private:
    /// For a table that holds no index which could change.
    template <class Table>
    Offset<Table> copy(const std::string& name, const Table& stored)
    {
        const reflection::Object& type = *tfl::schema().objects()->LookupByKey(("layerscope.tfl." + name).c_str());
        return flatbuffers::CopyTable(m_builder, tfl::schema(), type,
                                      reinterpret_cast<const flatbuffers::Table&>(stored))
            .o;
    }

    Offset<tfl::SignatureDef> writeSignature(const tfl::SignatureDef& stored)
    {
        const auto writeEnds = [&](const auto* ends) {
            std::vector<Offset<tfl::TensorMap>> written;
            for (const tfl::TensorMap* end : tfl::tablesOf(ends)) {
                const int tensor =
                    m_tensors[static_cast<int>(stored.subgraph_index())](static_cast<int>(end->tensor_index()));
                written.push_back(tfl::CreateTensorMapDirect(m_builder, tfl::textOf(end->name()).c_str(), tensor));
            }
            return written;
        };
        const std::vector<Offset<tfl::TensorMap>> inputs = writeEnds(stored.inputs());
        const std::vector<Offset<tfl::TensorMap>> outputs = writeEnds(stored.outputs());
        return tfl::CreateSignatureDefDirect(m_builder, &inputs, &outputs, tfl::textOf(stored.signature_key()).c_str(),
                                             stored.subgraph_index());
    }

    /// A name that was repeated stays so.
    std::string shownName(const std::string& name)
    {
        if (!m_disguise.replacesNames || name.empty())
            return name;
        return fmt::format("n{}", m_names.try_emplace(name, m_names.size()).first->second);
    }

    Offset<tfl::SubGraph> writeGraph(const Cut& cut)
    {
        const tfl::SubGraph& stored = *m_flat.root().subgraphs()->Get(cut.graph);
        const Graph& graph = m_model.graphs[cut.graph];
        const Graph& original = m_writing.original.graphs[cut.graph];
        const std::vector<WrittenNode> steps =
            withoutStaleDecoding(tfl::lowerNodes(m_model, m_writing, cut), cut.graph);
        Renumbering& tensors = m_tensors[cut.graph];
        const std::vector<bool> isAbandoned = findAbandoned(graph, steps, original);
        for (int tensor = 0; tensor < std::ssize(isAbandoned) && !m_writing.cut; ++tensor) {
            if (!isAbandoned[tensor])
                tensors(tensor);
        }
        m_keepsIndices = m_keepsIndices && graph.tensors.size() == original.tensors.size() &&
                         std::ranges::none_of(graph.nodes, [](const Node& node) { return node.emulation.has_value(); });

        const std::vector<int> inputs = tensors(cut.inputs);
        std::vector<Offset<tfl::Operator>> operators;
        for (const WrittenNode& step : steps) {
            if (step.origin == noIndex || step.node.op != original.nodes[step.origin].op) {
                operators.push_back(writeAddedOperator(graph, step.node, tensors));
                continue;
            }
            naming("node " + nodeLabel(graph, step.origin),
                   [&] { operators.push_back(writeOperator({cut.graph, step.origin}, step.node, tensors)); });
        }
        const std::vector<int> outputs = tensors(cut.outputs);
        const auto written = tensors.writeEach([&](int tensor) { return writeTensor(cut, tensor, tensors); });
        return tfl::CreateSubGraphDirect(m_builder, &written, &inputs, &outputs, &operators,
                                         shownName(graph.name).c_str(),
                                         m_writing.cut ? noIndex : stored.debug_metadata_index());
    }

    /// Compressed weights stay so only as they are, and in a whole model. Otherwise they are written as plain ones.
    std::vector<WrittenNode> withoutStaleDecoding(std::vector<WrittenNode> steps, int graph)
    {
        const auto isAsStored = [&](int tensor) {
            const TensorInfo* before = tensor == noIndex ? nullptr : m_writing.originalOf({graph, tensor});
            return before && before->constant && m_writing.keepsScales({graph, tensor}) &&
                   before->constantValue() == m_model.graphs[graph].tensors[tensor].constantValue();
        };
        std::erase_if(steps, [&](const WrittenNode& step) {
            if (step.node.facts.kind != OpKind::Constant)
                return false;
            if (m_writing.cut || m_disguise.replaceConstant || !std::ranges::all_of(step.node.outputs, isAsStored)) {
                m_keepsIndices = false;
                return true;
            }
            for (const int output : step.node.outputs)
                m_decoded.insert({graph, output});
            return false;
        });
        return steps;
    }

    /// `write` makes the entry, if the file does not have it yet.
    template <class Write>
    std::uint32_t codeOf(const Node& node, int version, Write write)
    {
        const auto [entry, isNew] = m_codeIndices.try_emplace({node.domain + "." + node.op, version}, m_codes.size());
        if (isNew)
            m_codes.push_back(write());
        return entry->second;
    }

    std::uint32_t builtinCodeOf(const Node& node, int version)
    {
        return codeOf(node, version, [&] {
            const tfl::BuiltinOperator builtin =
                *std::ranges::find(tfl::EnumValuesBuiltinOperator(), node.op, tfl::EnumNameBuiltinOperator);
            const auto oldCode = static_cast<std::int8_t>(std::min(static_cast<int>(builtin), 127));
            return tfl::CreateOperatorCode(m_builder, oldCode, 0, version, builtin);
        });
    }

    /// A node's version is raised only where a change asks for it.
    std::uint32_t codeOf(NodeId id, const Node& node, const tfl::Operator& stored)
    {
        const Graph& original = m_writing.original.graphs[id.graph];
        Node before = original.nodes[id.node];
        before.facts = node.facts;
        const int needed = tfl::versionForTensors(m_model.graphs[id.graph], node);
        if (needed > std::max(before.version, tfl::versionForTensors(original, before)))
            return builtinCodeOf(node, needed);
        return codeOf(node, before.version, [&] {
            return copy("OperatorCode", *m_flat.root().operator_codes()->Get(stored.opcode_index()));
        });
    }

    /// It has no options.
    Offset<tfl::Operator> writeAddedOperator(const Graph& graph, const Node& node, Renumbering& tensors)
    {
        const std::uint32_t code = builtinCodeOf(node, tfl::versionForTensors(graph, node));
        const std::vector<int> inputs = tensors(node.inputs);
        const std::vector<int> outputs = tensors(node.outputs);
        return tfl::CreateOperatorDirect(m_builder, code, &inputs, &outputs);
    }

    Offset<tfl::Operator> writeOperator(NodeId id, const Node& node, Renumbering& tensors)
    {
        const tfl::Operator& stored = *m_flat.root().subgraphs()->Get(id.graph)->operators()->Get(id.node);
        const std::vector<Attribute> changes =
            changedAttributes(node.attributes, m_writing.original.graphs[id.graph].nodes[id.node].attributes);
        const std::vector<int> inputs = tensors(node.inputs);
        const std::vector<int> outputs = tensors(node.outputs);
        const std::vector<int> intermediates = tensors(node.intermediates);
        const std::string customBytes = m_flat.file().read(m_flat.rangeOfCustomOptions(stored));
        requireRoomFor(customBytes.size());
        const std::vector<std::uint8_t> custom(customBytes.begin(), customBytes.end());
        const std::vector<std::uint8_t> mutating = listOf<std::uint8_t>(stored.mutating_variable_inputs());

        Offset<void> options;
        if (!changes.empty()) {
            const int tag = static_cast<int>(stored.builtin_options_type());
            const auto* table = static_cast<const flatbuffers::Table*>(stored.builtin_options());
            require(tag != 0 && table && node.subgraphs.empty() &&
                        !tfl::isNewerThanSchema("BuiltinOptions", tag, table),
                    "its options have been changed, and cannot be written");
            options = tfl::changedOptions(m_builder, *tfl::unionMember("BuiltinOptions", tag), *table, changes);
        } else if (stored.builtin_options_as_VarHandleOptions()) {
            options = tfl::CreateVarHandleOptionsDirect(m_builder, shownName(node.attributes.text("container")).c_str(),
                                                        shownName(node.attributes.text("shared_name")).c_str())
                          .Union();
        } else {
            options = copyUnionMember("BuiltinOptions", static_cast<int>(stored.builtin_options_type()),
                                      stored.builtin_options());
        }
        const Offset<void> options2 = copyUnionMember(
            "BuiltinOptions2", static_cast<int>(stored.builtin_options_2_type()), stored.builtin_options_2());
        return tfl::CreateOperatorDirect(
            m_builder, codeOf(id, node, stored), &inputs, &outputs, stored.builtin_options_type(), options,
            unlessEmpty(custom), stored.custom_options_format(), unlessEmpty(mutating), unlessEmpty(intermediates), 0,
            0, stored.builtin_options_2_type(), options2, m_writing.cut ? noIndex : stored.debug_metadata_index());
    }

    Offset<void> copyUnionMember(const char* unionName, int tag, const void* table)
    {
        if (tag == 0 || !table)
            return {};
        const reflection::Object* type = tfl::unionMember(unionName, tag);
        require(!tfl::isNewerThanSchema(unionName, tag, table), "it sets an option that is newer than Layerscope");
        const Offset<flatbuffers::Table> copy(
            flatbuffers::CopyTable(m_builder, tfl::schema(), *type, *static_cast<const flatbuffers::Table*>(table)).o);

        flatbuffers::Table* written = flatbuffers::GetMutableTemporaryPointer(m_builder, copy);
        for (const std::string_view name : tfl::subgraphFields) {
            const reflection::Field* field = type->fields()->LookupByKey(std::string(name).c_str());
            if (!field || !written->CheckField(field->offset()))
                continue;
            if (field->type()->base_type() != reflection::Vector) {
                flatbuffers::SetAnyFieldI(written, *field,
                                          m_graphs(static_cast<int>(flatbuffers::GetAnyFieldI(*written, *field))));
                continue;
            }
            auto* branches = flatbuffers::GetFieldV<std::int32_t>(*written, *field);
            for (std::uint32_t branch = 0; branch < branches->size(); ++branch)
                branches->Mutate(branch, m_graphs(branches->Get(branch)));
        }
        return copy.Union();
    }

    Offset<tfl::Tensor> writeTensor(const Cut& cut, int index, Renumbering& tensors)
    {
        const TensorId id{cut.graph, index};
        TensorInfo info = m_model.graphs[cut.graph].tensors[index];
        const TensorInfo* before = m_writing.originalOf(id);
        const tfl::Tensor* stored = before ? m_flat.root().subgraphs()->Get(cut.graph)->tensors()->Get(index) : nullptr;
        const auto value = cut.values.find(index);
        if (std::ranges::count(cut.frozen, index) > 0)
            info.constant = Constant(cut.values.at(index));
        // The scales of a blockwise tensor have no reader, and are not weights.
        const bool isDisguised = m_disguise.replaceConstant && sizeOf(info.type) > 0 && !info.consumers.empty();
        if (info.constant && isDisguised && !info.isStoredSparse)
            info.constant = Constant(m_disguise.valueOf(id, info.constant.passingValue()));
        if (stored && stored->type() == tfl::TensorType::INT2 && before->type == info.type &&
            info.type == ElementType::Int4)
            info = tfl::asCentredWeights(info);

        Shape shape = info.shape.value_or(Shape());
        std::vector<int> signature;
        if (value != cut.values.end()) {
            shape = value->second.shape();
        } else if (stored && !info.constant) {
            shape = listOf<std::int64_t>(stored->shape());
            signature = listOf<int>(stored->shape_signature());
        }
        if (std::ranges::count(shape, openDimension) > 0 && !stored) {
            signature.assign(shape.begin(), shape.end());
            std::ranges::replace(shape, openDimension, 1);
        }
        const std::vector<int> sizes(shape.begin(), shape.end());
        std::vector<Offset<tfl::VariantSubType>> variants;
        for (const tfl::VariantSubType* variant : tfl::tablesOf(stored ? stored->variant_tensors() : nullptr))
            variants.push_back(copy("VariantSubType", *variant));

        const bool hasBytes = info.constant && !m_decoded.contains(id);
        const std::uint32_t buffer = hasBytes ? writeConstant(info, id, stored, isDisguised) : 0;
        const bool keepsScales =
            stored && stored->quantization() && m_writing.keepsScales(id) && info.type == before->type;
        const auto scales =
            keepsScales ? copyScales(*stored->quantization(), info, tensors) : writeScales(info, cut.graph, tensors);
        const auto sparsity = stored && stored->sparsity() ? writeSparsity(*stored->sparsity()) : 0;
        const tfl::TensorType type =
            stored && info.type == ElementType::Unknown ? stored->type() : tfl::tensorTypeOf(info.type);
        return tfl::CreateTensorDirect(
            m_builder, &sizes, type, buffer, shownName(info.name).c_str(), scales, info.isVariable, sparsity,
            unlessEmpty(signature), !stored || stored->has_rank() || value != cut.values.end(), unlessEmpty(variants));
    }

    std::uint32_t writeConstant(const TensorInfo& info, TensorId id, const tfl::Tensor* stored, bool isDisguised)
    {
        requireRoomFor(info.byteSize());
        const ByteRange range = stored ? m_flat.rangeOfBuffer(stored->buffer()) : ByteRange();
        if (stored && sizeOf(info.type) == 0)
            return copyBuffer(stored->buffer());
        const Tensor values = info.constant.passingValue();
        if (!stored || !stored->sparsity()) {
            const std::string bytes = packedBytes(values);
            const bool isAsStored = stored && bytes.size() == range.size && bytes == m_flat.file().read(range);
            return isAsStored ? copyBuffer(stored->buffer()) : addBuffer(bytes);
        }
        require(values == m_writing.originalOf(id)->constant.passingValue(),
                "\"{}\" is sparse and has been changed, which cannot be written", printable(info.name));
        if (!isDisguised)
            return copyBuffer(stored->buffer());
        const auto count = static_cast<std::int64_t>(range.size * 8 / bitsOf(info.type));
        return addBuffer(packedBytes(m_disguise.valueOf(id, m_flat.file().readTensor({info.type, {count}}, range))));
    }

    /// A buffer that was shared stays so.
    std::uint32_t copyBuffer(std::uint32_t stored)
    {
        const auto [entry, isNew] = m_sharedBuffers.try_emplace(stored);
        if (isNew)
            entry->second = addBuffer(m_flat.file().read(m_flat.rangeOfBuffer(stored)));
        return entry->second;
    }

    std::uint32_t addBuffer(const std::string& bytes)
    {
        constexpr std::size_t alignment = 16;
        requireRoomFor(bytes.size());
        m_builder.ForceVectorAlignment(bytes.size(), 1, alignment);
        const auto data = m_builder.CreateVector(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
        m_buffers.push_back(tfl::CreateBuffer(m_builder, data));
        return m_buffers.size() - 1;
    }

    void requireRoomFor(std::uint64_t bytes) const
    {
        constexpr std::int64_t mostBytes = std::int64_t{1900} << 20;
        require(m_builder.GetSize() + bytes <= mostBytes,
                "the weights to write are over the limit of {} for a TFLite file", bytesText(mostBytes));
    }

    Offset<tfl::QuantizationParameters> writeScales(const TensorInfo& info, int graph, Renumbering& tensors)
    {
        if (!info.quantization)
            return {};
        const Quantization& quantization = *info.quantization;
        if (quantization.blockSize == 0) {
            // Zero points take twice the room of scales, and are mostly alike.
            const auto [zeroPoints, isNew] = m_zeroPoints.try_emplace(quantization.zeroPoints);
            if (isNew)
                zeroPoints->second = m_builder.CreateVector(quantization.zeroPoints);
            return tfl::CreateQuantizationParameters(m_builder, 0, 0, m_builder.CreateVector(quantization.scales),
                                                     zeroPoints->second, tfl::QuantizationDetails::NONE, 0,
                                                     quantization.axis);
        }
        Shape shape = info.spec().shape;
        require(unsignedAxis(shape.size(), quantization.axis) + 1 == shape.size() &&
                    std::ranges::all_of(quantization.zeroPoints, std::logical_not()),
                "\"{}\" has blocks along an inner axis or with zero points, which cannot be written",
                printable(info.name));
        shape.back() = divideUp(shape.back(), quantization.blockSize);
        // LiteRT reads the scales of blocks as float16.
        const Tensor scales = convert(Tensor::of(shape, quantization.scales), ElementType::Float16);
        std::vector<TensorInfo>& all = m_model.graphs[graph].tensors;
        all.push_back(
            {.name = info.name + "_scales", .type = scales.type(), .shape = shape, .constant = Constant(scales)});
        const auto details = tfl::CreateBlockwiseQuantization(m_builder, tensors(static_cast<int>(all.size()) - 1),
                                                              noIndex, static_cast<int>(quantization.blockSize));
        return tfl::CreateQuantizationParameters(m_builder, 0, 0, 0, 0, tfl::QuantizationDetails::BlockwiseQuantization,
                                                 details.Union());
    }

    Offset<tfl::QuantizationParameters> copyScales(const tfl::QuantizationParameters& stored, const TensorInfo& info,
                                                   Renumbering& tensors)
    {
        Offset<void> details;
        const auto copyDetails = [&](const auto& kind, const std::vector<int>& layout, auto create) {
            const int scales = tensors(kind.scales());
            details = create(m_builder, scales, tensors(std::max(kind.zero_points(), noIndex)), kind.block_size(),
                             unlessEmpty(layout))
                          .Union();
        };
        require(stored.details_type() == tfl::QuantizationDetails::NONE || info.quantization,
                "\"{}\" has a kind of quantization that cannot be written", printable(info.name));
        if (const auto* blocks = stored.details_as_BlockwiseQuantization())
            copyDetails(*blocks, listOf<int>(blocks->block_shape()), tfl::CreateBlockwiseQuantizationDirect);
        else if (const auto* axes = stored.details_as_MultiAxisQuantization())
            copyDetails(*axes, listOf<int>(axes->quantized_dimensions()), tfl::CreateMultiAxisQuantizationDirect);
        const std::vector<float> lowest = listOf<float>(stored.min());
        const std::vector<float> highest = listOf<float>(stored.max());
        const std::vector<float> scales = listOf<float>(stored.scale());
        const std::vector<std::int64_t> zeroPoints = listOf<std::int64_t>(stored.zero_point());
        // The reader's axis is the repaired one.
        const int axis = info.quantization && !scales.empty() ? info.quantization->axis : stored.quantized_dimension();
        return tfl::CreateQuantizationParametersDirect(m_builder, unlessEmpty(lowest), unlessEmpty(highest),
                                                       unlessEmpty(scales), unlessEmpty(zeroPoints),
                                                       stored.details_type(), details, axis);
    }

    Offset<tfl::SparsityParameters> writeSparsity(const tfl::SparsityParameters& stored)
    {
        std::vector<Offset<tfl::DimensionMetadata>> levels;
        for (const tfl::DimensionMetadata* level : tfl::tablesOf(stored.dim_metadata())) {
            const auto segments = copyUnionMember("SparseIndexVector", static_cast<int>(level->array_segments_type()),
                                                  level->array_segments());
            const auto indices = copyUnionMember("SparseIndexVector", static_cast<int>(level->array_indices_type()),
                                                 level->array_indices());
            levels.push_back(tfl::CreateDimensionMetadata(m_builder, level->format(), level->dense_size(),
                                                          level->array_segments_type(), segments,
                                                          level->array_indices_type(), indices));
        }
        const std::vector<int> order = listOf<int>(stored.traversal_order());
        const std::vector<int> blockMap = listOf<int>(stored.block_map());
        return tfl::CreateSparsityParametersDirect(m_builder, &order, unlessEmpty(blockMap), &levels);
    }

    template <class T>
    static const std::vector<T>* unlessEmpty(const std::vector<T>& values)
    {
        return values.empty() ? nullptr : &values;
    }

    const Writing& m_writing;
    const Disguise& m_disguise;
    /// It gains the tensors of lowered nodes, and of blockwise scales that have changed.
    Model m_model;
    tfl::FlatModel m_flat;
    flatbuffers::FlatBufferBuilder m_builder;
    Renumbering m_graphs;
    /// By graph.
    std::map<int, Renumbering> m_tensors;
    /// Constants that the device decodes into its arena.
    std::set<TensorId> m_decoded;
    bool m_keepsIndices = true;
    std::vector<Offset<tfl::OperatorCode>> m_codes;
    /// By operator and version.
    std::map<std::pair<std::string, int>, std::uint32_t> m_codeIndices;
    std::map<std::vector<std::int64_t>, Offset<flatbuffers::Vector<std::int64_t>>> m_zeroPoints;
    std::vector<Offset<tfl::Buffer>> m_buffers;
    std::map<std::uint32_t, std::uint32_t> m_sharedBuffers;
    std::map<std::string, std::size_t> m_names;
};

} // namespace

std::string writeTfLite(const Writing& writing)
{
    return Writer(writing).write();
}

} // namespace layerscope
