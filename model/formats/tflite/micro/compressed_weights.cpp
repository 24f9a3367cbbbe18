#include "model/formats/tflite/micro/compressed_weights.h"

#include "model/base/error.h"
#include "model/base/text.h"

#include <algorithm>
#include <cstring>
#include <optional>

namespace layerscope::tfl {
namespace {

using Bytes = std::span<const std::byte>;

constexpr std::size_t headerBytes = 16;

/// Each byte's highest bit comes first.
class BitReader {
public:
    explicit BitReader(Bytes bytes) : m_bytes(bytes) {}

    /// Zeros follow the end.
    std::size_t peek(std::size_t count) const
    {
        std::size_t bits = 0;
        for (std::size_t at = m_position; at < m_position + count; ++at)
            bits =
                bits << 1 | (at / 8 < m_bytes.size() ? std::to_integer<int>(m_bytes[at / 8]) >> (7 - at % 8) & 1 : 0);
        return bits;
    }

    std::size_t take(std::size_t count)
    {
        const std::size_t bits = peek(count);
        m_position += count;
        require(m_position <= 8 * m_bytes.size(), "its {} bytes end before its last value", m_bytes.size());
        return bits;
    }

private:
    Bytes m_bytes;
    std::size_t m_position = 0;
};

/// `description` is a header of 16 bytes and a table.
class WeightDecoder {
public:
    WeightDecoder(const TensorSpec& spec, Bytes encoded, Bytes description)
        : m_spec(spec), m_bits(encoded), m_description(description), m_size(sizeOf(spec.type))
    {
        require(description.size() >= headerBytes, "its description has {} bytes, expected {} or more",
                description.size(), headerBytes);
        require(field(1) == 1 && field(4) == 1, "its versions are {} and {}, but only 1 is known", field(1), field(4));
        require(m_size > 0 && bitsOf(spec.type) >= 8, "no values of type {} are compressed", nameOf(spec.type));
        require(elementCount(spec.shape) <= 8 * std::ssize(encoded), "its {} bytes cannot hold {} values",
                encoded.size(), elementCount(spec.shape));
        if (spec.quantization)
            m_channels.emplace(*spec.quantization, spec.shape);
    }

    Tensor decode()
    {
        require(field(0) <= 2, "its method is {}, expected 0 (a table), 1 (Huffman codes) or 2 (pruning)", field(0));
        Tensor values = Tensor::uninitialized({m_spec.type, m_spec.shape});
        for (std::int64_t element = 0; element < values.count(); ++element) {
            const std::size_t channel = m_channels ? (*m_channels)(element) : 0;
            const std::uint64_t value = field(0) == 0 ? lookedUp(channel) : field(0) == 1 ? symbol() : kept(channel);
            std::memcpy(&values.writableBytes()[element * m_size], &value, m_size);
        }
        return values;
    }

private:
    std::size_t field(std::size_t at) const { return std::to_integer<std::size_t>(m_description[at]); }

    std::uint64_t entry(std::size_t index, std::size_t size) const
    {
        const Bytes table = m_description.subspan(headerBytes);
        require(index < table.size() / size, "it asks for entry {} of a table of {}", index, table.size() / size);
        std::uint64_t value = 0;
        std::memcpy(&value, &table[index * size], std::min(size, sizeof value));
        return value;
    }

    /// Each channel has its own part of the table.
    std::uint64_t lookedUp(std::size_t channel)
    {
        return entry(channel * field(6) + m_bits.take(field(5) & 7), m_size);
    }

    /// A bit says whether the value is the table's next or was pruned.
    std::uint64_t kept(std::size_t channel)
    {
        if (m_bits.take(1) == 1)
            return entry(m_kept++, m_size);
        return m_spec.quantization ? m_spec.quantization->zeroPoints[channel] : 0;
    }

    /// An entry has a flag, four bits of a count, and a value. With the flag, they are the code's last bits and the
    /// symbol. Without, they are one less than the bits that index the next table, and how far on that is.
    std::uint64_t symbol()
    {
        const std::size_t size = (field(5) & 1) == 1 ? 4 : 2;
        const std::size_t valueBits = 8 * size - 5;
        std::size_t width = (field(5) >> 4) + 1;
        for (std::size_t at = m_bits.peek(width);; at += m_bits.peek(width)) {
            const std::uint64_t found = entry(at, size);
            const std::size_t count = found >> valueBits & 15;
            const std::uint64_t value = found & ((std::uint64_t{1} << valueBits) - 1);
            if (found >> (valueBits + 4) == 1) {
                m_bits.take(std::min(count, width));
                return value;
            }
            m_bits.take(width);
            width = count + 1;
            at += value;
        }
    }

    TensorSpec m_spec;
    BitReader m_bits;
    Bytes m_description;
    std::size_t m_size;
    std::optional<ScaleIndexer> m_channels;
    std::size_t m_kept = 0;
};

} // namespace

void addDecodedWeights(Graph& graph)
{
    const auto exists = [&](int tensor) { return tensor >= 0 && tensor < std::ssize(graph.tensors); };
    for (const Node& node : graph.nodes) {
        for (std::size_t at = 0; node.op == "TFLM_DECODE" && at < node.outputs.size(); ++at) {
            if (!exists(node.outputs[at]) || !exists(node.input(2 * at)) || !exists(node.input(2 * at + 1)))
                continue;
            TensorInfo& output = graph.tensors[node.outputs[at]];
            const Constant encoded = graph.tensors[node.input(2 * at)].constant;
            const Constant description = graph.tensors[node.input(2 * at + 1)].constant;
            if (!encoded || !description || !output.hasFixedShape())
                continue;
            output.constant = Constant([encoded, description, spec = output.spec(), name = output.name] {
                return naming(fmt::format("the compressed constant \"{}\"", printable(name)), [&] {
                    return WeightDecoder(spec, encoded.value().bytes(), description.value().bytes()).decode();
                });
            });
        }
    }
}

} // namespace layerscope::tfl
