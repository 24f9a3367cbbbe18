#include "model/tensor/packed.h"

#include "model/base/error.h"

namespace layerscope {

std::int64_t packedSizeOf(const TensorSpec& spec)
{
    require(sizeOf(spec.type) > 0, "tensors of type {} are not supported", nameOf(spec.type));
    const int bits = bitsOf(spec.type);
    return bits < 8 ? (byteSizeOf(spec) * bits + 7) / 8 : byteSizeOf(spec);
}

void requirePackedSize(const TensorSpec& spec, std::int64_t size)
{
    if (size != packedSizeOf(spec)) {
        fail("{} bytes of data, but {} of shape {} needs {}", size, nameOf(spec.type), shapeText(spec.shape),
             packedSizeOf(spec));
    }
}

Tensor fromPackedBytes(TensorSpec spec, std::string_view bytes)
{
    requirePackedSize(spec, std::ssize(bytes));
    const int bits = bitsOf(spec.type);
    if (bits >= 8)
        return Tensor::copyOf(std::move(spec), std::as_bytes(std::span(bytes)));

    const int signBit = isSignedInteger(spec.type) ? 1 << (bits - 1) : 0;
    const auto byteAt = [&](std::size_t index) { return static_cast<std::uint8_t>(bytes[index]); };
    Tensor tensor = Tensor::uninitialized(std::move(spec));
    std::size_t bit = 0;
    for (std::int8_t& element : tensor.writable<std::int8_t>()) {
        const int pair = byteAt(bit / 8) | byteAt((bit + bits - 1) / 8) << 8;
        const int field = (pair >> (bit % 8)) & ((1 << bits) - 1);
        element = static_cast<std::int8_t>((field ^ signBit) - signBit);
        bit += bits;
    }
    return tensor;
}

std::string packedBytes(const Tensor& tensor)
{
    const int bits = bitsOf(tensor.type());
    if (bits >= 8)
        return {reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()};

    std::string bytes(packedSizeOf(tensor.spec()), '\0');
    std::size_t bit = 0;
    for (const std::uint8_t element : tensor.values<std::uint8_t>()) {
        const int pair = (element & ((1 << bits) - 1)) << (bit % 8);
        bytes[bit / 8] |= static_cast<char>(pair);
        bytes[(bit + bits - 1) / 8] |= static_cast<char>(pair >> 8);
        bit += bits;
    }
    return bytes;
}

} // namespace layerscope
