#include "model/formats/executorch/read_xnnpack.h"

#include "model/base/text.h"
#include "model/formats/executorch/xnnpack_nodes.h"
#include "model/graph/model_format.h"
#include "model/graph/node_limit.h"
#include "model/tensor/convert.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>
#include <ranges>
#include <set>
#include <utility>

namespace layerscope::pte {
namespace {

constexpr std::uint32_t isInputFlag = 1;
constexpr std::uint32_t isOutputFlag = 2;

/// Codes whose scales are chosen in each run stay floats, and the product that reads them quantizes them.
ElementType elementTypeOf(xnn::Type type)
{
    using enum ElementType;
    // In the order of xnn::Type.
    constexpr ElementType types[] = {Unknown, Float32, Float16, Int8,    UInt8, Int32,   Int8,    Int32,
                                     Int4,    Float32, Int4,    Float32, Int32, Float32, BFloat16};
    const auto index = static_cast<std::uint16_t>(type);
    return index < std::size(types) ? types[index] : Unknown;
}

/// Each row is padded to whole bytes, and each code is stored 8 higher than it is.
Tensor fourBitWeights(const StoredBytes& bytes, const Shape& shape)
{
    const std::int64_t rows = shape.empty() ? 1 : shape.front();
    const std::int64_t depth = elementCount(shape) / std::max<std::int64_t>(rows, 1);
    const std::int64_t pitch = divideUp(depth, 2);
    const Tensor packed = bytes.tensor({ElementType::UInt8, {rows, pitch}});
    const std::span<const std::uint8_t> pairs = packed.values<std::uint8_t>();
    Tensor codes = Tensor::uninitialized({ElementType::Int4, shape});
    const std::span<std::int8_t> values = codes.writable<std::int8_t>();
    for (std::int64_t i = 0; i < codes.count(); ++i) {
        const std::int64_t column = i % depth;
        values[i] = static_cast<std::int8_t>((pairs[i / depth * pitch + column / 2] >> (column % 2 * 4) & 0xF) - 8);
    }
    return codes;
}

const xnn::PlainValue& plainPartOf(const xnn::Value& value)
{
    const xnn::QuantizedValue* quantized = value.content_as_QuantizedValue();
    const xnn::PlainValue* plain = quantized ? quantized->value() : value.content_as_PlainValue();
    require(plain != nullptr, "it is no tensor");
    return *plain;
}

/// Images have their channels last in every node that has a window, and in what lies between such nodes.
void nameImageAxes(Graph& graph)
{
    const auto spread = [&](const Node& node) {
        if (node.attributes.has("perm") || node.attributes.has("size"))
            return;
        std::vector<int> tensors = node.inputs;
        tensors.insert(tensors.end(), node.outputs.begin(), node.outputs.end());
        std::erase_if(tensors, [&](int tensor) {
            return tensor == noIndex || graph.tensors[tensor].constant || graph.tensors[tensor].shape->size() != 4;
        });
        if (!node.op.ends_with("2d") && !node.op.ends_with("2D") &&
            std::ranges::none_of(tensors, [&](int tensor) { return isNamedChannelsLast(graph.tensors[tensor]); }))
            return;
        for (const int tensor : tensors)
            nameAxesChannelsLast(graph.tensors[tensor]);
    };
    std::ranges::for_each(graph.nodes, spread);
    std::ranges::for_each(std::views::reverse(graph.nodes), spread);
}

class PayloadReader {
public:
    PayloadReader(FlatProgram& program, const StoredBytes& flatBuffer, StoredBytes constants)
        : m_program(program), m_constants(std::move(constants)),
          m_buffer(flatBuffer, xnn::VerifySubgraphBuffer, "an XNNPACK payload")
    {
    }

    Payload read(const std::string& prefix)
    {
        if (std::string reason = whatIsNotKnown(); !reason.empty())
            return {.whyNotRead = std::move(reason)};
        for (const xnn::Value* value : tablesOf(root().values()))
            naming(fmt::format("XNNPACK value {}", m_graph.tensors.size()), [&] { addTensor(*value, prefix); });
        requireWithinNodeLimit(countOf(root().steps()));
        for (const xnn::Step* step : tablesOf(root().steps()))
            naming(fmt::format("XNNPACK node {}", m_graph.nodes.size()), [&] { addNode(*step); });
        nameImageAxes(m_graph);
        // The export flags a value as an input also where it is only converted from one.
        std::erase_if(m_arguments, [&](const PayloadArgument& argument) {
            return argument.isOutput != m_written.contains(argument.tensor);
        });
        return {std::move(m_graph), std::move(m_arguments)};
    }

private:
    const xnn::Subgraph& root() const { return m_buffer.root<xnn::Subgraph>(); }

    std::string whatIsNotKnown() const
    {
        for (const xnn::Step* step : tablesOf(root().steps())) {
            if (step->operation_type() > xnn::Operation::MAX)
                return fmt::format("its payload has XNNPACK operator {}, which is newer than Layerscope",
                                   static_cast<int>(step->operation_type()));
        }
        for (const xnn::Value* value : tablesOf(root().values())) {
            const xnn::QuantizedValue* quantized = value->content_as_QuantizedValue();
            if (value->content_type() > xnn::Content::MAX || (quantized && quantized->scales_type() > xnn::Scales::MAX))
                return "its payload has a kind of tensor that is newer than Layerscope";
            if (plainPartOf(*value).old_dynamic_type() != xnn::Type::Invalid)
                return "its payload quantizes dynamically in a form that is not read";
        }
        return {};
    }

    StoredBytes constantAt(std::uint32_t index) const
    {
        if (countOf(root().constants()) == 0)
            return m_buffer.placeOf(entryOf(root().inline_constants(), index, "constant").data());
        const xnn::ConstantPlace& place = entryOf(root().constants(), index, "constant");
        const std::string key = textOf(place.key());
        return key.empty() ? m_constants.from(place.offset()) : m_program.named(key);
    }

    template <class Table>
    Quantization listedScales(const Table& table, ElementType storedType) const
    {
        Quantization quantization{.axis = table.axis()};
        quantization.scales = table.constant() == 0
                                  ? listOf<float>(table.scales())
                                  : toVector<float>(constantAt(table.constant()).tensor({storedType, {table.count()}}));
        quantization.zeroPoints.resize(quantization.scales.size());
        return quantization;
    }

    QuantizationPtr scalesOf(const xnn::QuantizedValue& value, const Shape& shape) const
    {
        if (const xnn::TensorScale* one = value.scales_as_TensorScale())
            return perTensorQuantization(one->scale(), one->zero_point());
        Quantization quantization;
        if (const xnn::ChannelScales* channels = value.scales_as_ChannelScales()) {
            quantization = listedScales(*channels, ElementType::Float32);
        } else if (const xnn::BlockScales* blocks = value.scales_as_BlockScales()) {
            require(blocks->block_size() > 0 && blocks->axis() == 0 && shape.size() == 2,
                    "its blocks do not lie along the rows of a matrix");
            quantization = listedScales(*blocks, ElementType::BFloat16);
            quantization.axis = 1;
            quantization.blockSize = blocks->block_size();
        }
        require(!quantization.scales.empty(), "there are none");
        quantization.axis = static_cast<int>(unsignedAxis(shape.size(), quantization.axis));
        std::ignore = ScaleIndexer(quantization, shape);
        return std::make_shared<const Quantization>(std::move(quantization));
    }

    void addTensor(const xnn::Value& value, const std::string& prefix)
    {
        const xnn::PlainValue& stored = plainPartOf(value);
        const int index = static_cast<int>(m_graph.tensors.size());
        require(countOf(stored.sizes()) <= limits::rank, "rank {} is over the limit of {}", countOf(stored.sizes()),
                limits::rank);
        require(m_tensorOfId.emplace(static_cast<int>(stored.id()), index).second, "its id {} is taken", stored.id());
        const Shape shape = listOf<std::int64_t>(stored.sizes());
        TensorInfo tensor{.name = fmt::format("{}value_{}", prefix, stored.id()),
                          .type = elementTypeOf(stored.type()),
                          .shape = shape,
                          .declaredShape = shape};
        const xnn::QuantizedValue* quantized = value.content_as_QuantizedValue();
        if (const xnn::DynamicScales* dynamic = quantized ? quantized->scales_as_DynamicScales() : nullptr) {
            m_dynamicAxes[index] = dynamic->inner_axes();
        } else if (quantized != nullptr) {
            const Result<QuantizationPtr> scales = attempt([&] { return scalesOf(*quantized, shape); });
            tensor.quantization = scales.value_or(nullptr);
            if (!scales)
                m_problems[index] =
                    fmt::format("the scales of \"{}\" are not understood: {}", tensor.name, scales.error().message());
        }
        if (stored.constant() != 0) {
            tensor.constant = storedConstant(tensor.name, attempt([&] { return constantAt(stored.constant()); }),
                                             [spec = TensorSpec{tensor.type, shape}](const StoredBytes& bytes) {
                                                 return spec.type == ElementType::Int4
                                                            ? fourBitWeights(bytes, spec.shape)
                                                            : bytes.tensor(spec);
                                             });
        } else if ((stored.flags() & (isInputFlag | isOutputFlag)) != 0) {
            m_arguments.push_back({index, stored.argument(), (stored.flags() & isOutputFlag) != 0});
        }
        m_graph.tensors.push_back(std::move(tensor));
    }

    void addNode(const xnn::Step& step)
    {
        Node node = nodeOf(step);
        for (std::vector<int>* tensors : {&node.inputs, &node.outputs}) {
            for (int& tensor : *tensors) {
                if (tensor == noIndex)
                    continue;
                require(m_tensorOfId.contains(tensor), "it names value {}, and there is none", tensor);
                tensor = m_tensorOfId[tensor];
                if (m_problems.contains(tensor))
                    node.notUnderstood = m_problems[tensor];
            }
        }
        if (const auto dynamic = m_dynamicAxes.find(node.input(0)); dynamic != m_dynamicAxes.end())
            node.attributes.set("dynamically_quantized_axes", dynamic->second);
        m_written.insert(node.outputs.begin(), node.outputs.end());
        m_graph.nodes.push_back(std::move(node));
    }

    FlatProgram& m_program;
    StoredBytes m_constants;
    VerifiedBuffer m_buffer;
    Graph m_graph;
    std::vector<PayloadArgument> m_arguments;
    std::map<int, int> m_tensorOfId;
    /// These go by tensor. One scale serves so many of the innermost axes.
    std::map<int, std::int64_t> m_dynamicAxes;
    std::map<int, std::string> m_problems;
    std::set<int> m_written;
};

} // namespace

Payload readXnnpack(FlatProgram& program, const StoredBytes& bytes, const std::string& prefix)
{
    StoredBytes flatBuffer = bytes;
    StoredBytes constants = bytes.part(0, 0);
    // After the header's length: the offset and size of the FlatBuffer, and those of the constants.
    if (bytes.hasAt(4, "XH00")) {
        flatBuffer = bytes.part(bytes.numberAt<std::uint32_t>(10), bytes.numberAt<std::uint32_t>(14));
        if (const auto size = bytes.numberAt<std::uint64_t>(22); size > 0)
            constants = bytes.part(bytes.numberAt<std::uint32_t>(18), size);
    }
    if (!flatBuffer.hasAt(4, "XN00") && !flatBuffer.hasAt(4, "XN01"))
        return {.whyNotRead = "its payload is of a version that is not known"};
    return PayloadReader(program, flatBuffer, constants).read(prefix);
}

} // namespace layerscope::pte
