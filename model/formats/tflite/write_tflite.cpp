#include "model/formats/tflite/write_tflite.h"

#include "model/base/error.h"
#include "model/base/text.h"
#include "model/formats/tflite/flat_model.h"
#include "model/formats/tflite/options.h"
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
    Writer(const Model& model, const Cut& cut, const Disguise& disguise)
        : m_model(model), m_cut(cut), m_disguise(disguise), m_flat(model.file)
    {
    }

    std::string write()
    {
        m_buffers.push_back(tfl::CreateBuffer(m_builder));
        m_graphs(m_cut.graph);
        const auto graphs =
            m_graphs.writeEach([&](int graph) { return writeGraph(graph == m_cut.graph ? m_cut : whole(graph)); });
        const auto codes = m_codes.writeEach([&](int index) {
            const tfl::OperatorCode& code = *m_flat.root().operator_codes()->Get(index);
            return tfl::CreateOperatorCodeDirect(m_builder, code.deprecated_builtin_code(),
                                                 code.custom_code() ? code.custom_code()->c_str() : nullptr,
                                                 code.version(), code.builtin_code());
        });
        tfl::FinishModelBuffer(m_builder, tfl::CreateModelDirect(m_builder, m_flat.root().version(), &codes, &graphs,
                                                                 "Extracted by Layerscope", &m_buffers));
        return {reinterpret_cast<const char*>(m_builder.GetBufferPointer()), m_builder.GetSize()};
    }

private:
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
        const std::vector<int> inputs = tensors(cut.inputs);
        std::vector<Offset<tfl::Operator>> operators;
        for (const int node : cut.nodes) {
            naming("node " + nodeLabel(graph, node), [&] {
                operators.push_back(writeOperator(*stored.operators()->Get(node), graph.nodes[node], tensors));
            });
        }
        const std::vector<int> outputs = tensors(cut.outputs);
        const auto written = tensors.writeEach(
            [&](int tensor) { return writeTensor(*stored.tensors()->Get(tensor), cut, tensor, tensors); });
        return tfl::CreateSubGraphDirect(m_builder, &written, &inputs, &outputs, &operators,
                                         shownName(graph.name).c_str());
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
                                         unlessEmpty(intermediates), 0, 0, stored.builtin_options_2_type(), options2);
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

    Offset<tfl::Tensor> writeTensor(const tfl::Tensor& stored, const Cut& cut, int index, Renumbering& tensors)
    {
        const TensorInfo& info = m_model.graphs[cut.graph].tensors[index];
        std::vector<int> shape = listOf<int>(stored.shape());
        std::vector<int> signature = listOf<int>(stored.shape_signature());
        const auto value = cut.values.find(index);
        if (value != cut.values.end()) {
            shape.assign(value->second.shape().begin(), value->second.shape().end());
            signature.clear();
        }

        const TensorId id{cut.graph, index};
        std::uint32_t buffer = 0;
        if (std::ranges::count(cut.frozen, index) > 0)
            buffer = addBuffer(packedBytes(m_disguise.valueOf(id, cut.values.at(index))));
        else if (info.constant)
            buffer = copyBuffer(stored, id);
        const auto quantization = stored.quantization() ? writeQuantization(*stored.quantization(), info, tensors) : 0;
        const auto sparsity = stored.sparsity() ? writeSparsity(*stored.sparsity()) : 0;
        return tfl::CreateTensorDirect(m_builder, &shape, stored.type(), buffer, shownName(info.name).c_str(),
                                       quantization, stored.is_variable(), sparsity, unlessEmpty(signature),
                                       stored.has_rank() || value != cut.values.end());
    }

    std::uint32_t copyBuffer(const tfl::Tensor& stored, TensorId id)
    {
        const TensorInfo& info = m_model.graphs[id.graph].tensors[id.tensor];
        const ByteRange range = m_flat.rangeOfBuffer(stored.buffer());
        requireRoomFor(range.size);
        // Nothing reads the scales of a blockwise tensor as an operand, and they are not weights.
        const bool isCopied = !m_disguise.replaceConstant || sizeOf(info.type) == 0 || info.consumers.empty();
        if (isCopied && stored.external_buffer() == 0) {
            const auto [entry, isNew] = m_sharedBuffers.try_emplace(stored.buffer());
            if (isNew)
                entry->second = addBuffer(m_flat.file().read(range));
            return entry->second;
        }
        // Loading a constant that is kept in another file refuses it.
        if (!stored.sparsity() || stored.external_buffer() != 0)
            return addBuffer(packedBytes(m_disguise.valueOf(id, info.constant.value())));
        const auto count = static_cast<std::int64_t>(range.size * 8 / bitsOf(info.type));
        return addBuffer(packedBytes(m_disguise.valueOf(id, m_flat.file().readTensor({info.type, {count}}, range))));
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
                "the weights of these nodes are over the limit of {}; choose fewer", bytesText(mostBytes));
    }

    Offset<tfl::QuantizationParameters> writeQuantization(const tfl::QuantizationParameters& stored,
                                                          const TensorInfo& info, Renumbering& tensors)
    {
        Offset<void> details;
        if (const tfl::BlockwiseQuantization* blockwise = stored.details_as_BlockwiseQuantization()) {
            const int scales = tensors(blockwise->scales());
            const std::vector<int> block = listOf<int>(blockwise->block_shape());
            details = tfl::CreateBlockwiseQuantizationDirect(m_builder, scales,
                                                             tensors(std::max(blockwise->zero_points(), noIndex)),
                                                             blockwise->block_size(), unlessEmpty(block))
                          .Union();
        } else {
            require(stored.details_type() == tfl::QuantizationDetails::NONE,
                    "\"{}\" has a kind of quantization that cannot be written", printable(info.name));
        }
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

    const Model& m_model;
    const Cut& m_cut;
    const Disguise& m_disguise;
    tfl::FlatModel m_flat;
    flatbuffers::FlatBufferBuilder m_builder;
    Renumbering m_graphs;
    Renumbering m_codes;
    std::vector<Offset<tfl::Buffer>> m_buffers;
    std::map<std::uint32_t, std::uint32_t> m_sharedBuffers;
    std::map<std::string, std::size_t> m_names;
};

} // namespace

std::string writeTfLite(const Model& model, const Cut& cut, const Disguise& disguise)
{
    return Writer(model, cut, disguise).write();
}

} // namespace layerscope
