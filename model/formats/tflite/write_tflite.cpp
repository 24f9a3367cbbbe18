#include "model/formats/tflite/write_tflite.h"

#include "model/base/error.h"
#include "model/base/text.h"
#include "model/formats/tflite/flat_model.h"
#include "model/formats/tflite/lower_node.h"
#include "model/formats/tflite/options.h"
#include "model/formats/tflite/packed_files.h"
#include "model/formats/tflite/scales.h"
#include "model/tensor/convert.h"
#include "model/tensor/packed.h"

#include <algorithm>
#include <numeric>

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
        const auto graphs =
            m_graphs.writeEach([&](int graph) { return writeGraph(cut && graph == cut->graph ? *cut : whole(graph)); });
        const auto codes = m_codes.writeEach([&](int index) { return writeCode(index); });

        // A cut has no signatures, and none of the metadata, which may hold source paths.
        std::vector<Offset<tfl::Metadata>> metadata;
        std::vector<Offset<tfl::SignatureDef>> signatures;
        std::vector<int> oldMetadata;
        if (!cut) {
            for (const tfl::Metadata* entry : tfl::tablesOf(root.metadata()))
                metadata.push_back(tfl::CreateMetadataDirect(m_builder, tfl::textOf(entry->name()).c_str(),
                                                             copyBuffer(entry->buffer())));
            for (const int buffer : listOf<int>(root.metadata_buffer()))
                oldMetadata.push_back(static_cast<int>(copyBuffer(buffer)));
            for (const tfl::SignatureDef* signature : tfl::tablesOf(root.signature_defs()))
                signatures.push_back(copy("SignatureDef", *signature));
        }
        const std::string description = cut ? "Extracted by Layerscope" : tfl::textOf(root.description());
        tfl::FinishModelBuffer(m_builder,
                               tfl::CreateModelDirect(m_builder, root.version(), &codes, &graphs, description.c_str(),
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

    Cut whole(int index) const
    {
        const Graph& graph = m_model.graphs[index];
        Cut cut{index, std::vector<int>(graph.nodes.size()), graph.inputs, graph.outputs};
        std::iota(cut.nodes.begin(), cut.nodes.end(), 0);
        return cut;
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
        Renumbering tensors;
        tensors.keep(m_writing.cut ? 0 : graph.tensors.size());
        const std::vector<int> inputs = tensors(cut.inputs);
        std::vector<Offset<tfl::Operator>> operators;
        for (const int index : cut.nodes) {
            naming("node " + nodeLabel(graph, index), [&] {
                const Node& before = m_writing.original.graphs[cut.graph].nodes[index];
                const bool isEmulated = graph.nodes[index].emulation.has_value();
                for (const Node& step : isEmulated ? tfl::lowerNode(m_model, {cut.graph, index}, m_disguise)
                                                   : std::vector{graph.nodes[index]}) {
                    const bool isAdded = isEmulated && (!step.emulation || step.op != before.op);
                    require(isAdded || changedAttributes(step.attributes, before.attributes).empty(),
                            "its options have been changed, and cannot be written");
                    operators.push_back(isAdded ? writeAddedOperator(step, tensors)
                                                : writeOperator(*stored.operators()->Get(index), step, tensors));
                }
            });
        }
        const std::vector<int> outputs = tensors(cut.outputs);
        const auto written = tensors.writeEach([&](int tensor) { return writeTensor(cut, tensor, tensors); });
        return tfl::CreateSubGraphDirect(m_builder, &written, &inputs, &outputs, &operators,
                                         shownName(graph.name).c_str(),
                                         m_writing.cut ? noIndex : stored.debug_metadata_index());
    }

    /// The indices past the file's own stand for built-in operators that it may lack.
    Offset<tfl::OperatorCode> writeCode(int index)
    {
        const int builtin = index - static_cast<int>(tfl::countOf(m_flat.root().operator_codes()));
        if (builtin < 0)
            return copy("OperatorCode", *m_flat.root().operator_codes()->Get(index));
        return tfl::CreateOperatorCode(m_builder, static_cast<std::int8_t>(std::min(builtin, 127)), 0, 1,
                                       tfl::BuiltinOperator{builtin});
    }

    /// It has no options.
    Offset<tfl::Operator> writeAddedOperator(const Node& node, Renumbering& tensors)
    {
        const auto* builtin =
            std::ranges::find(tfl::EnumValuesBuiltinOperator(), node.op, tfl::EnumNameBuiltinOperator);
        const int code =
            m_codes(static_cast<int>(tfl::countOf(m_flat.root().operator_codes())) + static_cast<int>(*builtin));
        const std::vector<int> inputs = tensors(node.inputs);
        const std::vector<int> outputs = tensors(node.outputs);
        return tfl::CreateOperatorDirect(m_builder, code, &inputs, &outputs);
    }

    Offset<tfl::Operator> writeOperator(const tfl::Operator& stored, const Node& node, Renumbering& tensors)
    {
        const std::vector<int> inputs = tensors(node.inputs);
        const std::vector<int> outputs = tensors(node.outputs);
        const std::vector<int> intermediates = tensors(node.intermediates);
        const std::string customBytes = m_flat.file().read(m_flat.rangeOfCustomOptions(stored));
        requireRoomFor(customBytes.size());
        const std::vector<std::uint8_t> custom(customBytes.begin(), customBytes.end());
        const std::vector<std::uint8_t> mutating = listOf<std::uint8_t>(stored.mutating_variable_inputs());

        Offset<void> options;
        if (stored.builtin_options_as_VarHandleOptions()) {
            options = tfl::CreateVarHandleOptionsDirect(m_builder, shownName(node.attributes.text("container")).c_str(),
                                                        shownName(node.attributes.text("shared_name")).c_str())
                          .Union();
        } else {
            options = copyUnionMember("BuiltinOptions", static_cast<int>(stored.builtin_options_type()),
                                      stored.builtin_options());
        }
        const Offset<void> options2 = copyUnionMember(
            "BuiltinOptions2", static_cast<int>(stored.builtin_options_2_type()), stored.builtin_options_2());
        return tfl::CreateOperatorDirect(m_builder, m_codes(static_cast<int>(stored.opcode_index())), &inputs, &outputs,
                                         stored.builtin_options_type(), options, unlessEmpty(custom),
                                         stored.custom_options_format(), unlessEmpty(mutating),
                                         unlessEmpty(intermediates), 0, 0, stored.builtin_options_2_type(), options2,
                                         m_writing.cut ? noIndex : stored.debug_metadata_index());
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

        const std::uint32_t buffer = info.constant ? writeConstant(info, id, stored, isDisguised) : 0;
        const bool keepsScales = stored && stored->quantization() && m_writing.keepsScales(id);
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
            return tfl::CreateQuantizationParametersDirect(m_builder, nullptr, nullptr, &quantization.scales,
                                                           &quantization.zeroPoints, tfl::QuantizationDetails::NONE, 0,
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
    Renumbering m_codes;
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
