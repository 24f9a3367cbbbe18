#include "model/tensor/tensor.h"

#include "model/base/error.h"
#include "model/base/limits.h"
#include "model/base/text.h"
#include "model/tensor/tensor_memory.h"

#include <algorithm>
#include <cstring>

namespace layerscope {

bool TensorSpec::operator==(const TensorSpec& other) const
{
    return type == other.type && shape == other.shape &&
           (quantization == other.quantization ||
            (quantization && other.quantization && *quantization == *other.quantization));
}

std::int64_t byteSizeOf(const TensorSpec& spec)
{
    require(spec.rank() <= limits::rank, "rank {} is over the limit of {}", spec.rank(), limits::rank);
    const std::int64_t bytes = checkedProduct(elementCount(spec.shape), static_cast<std::int64_t>(sizeOf(spec.type)));
    if (bytes > limits::tensorBytes) {
        fail("a {} tensor of shape {} needs {}, over the limit of {}", nameOf(spec.type), shapeText(spec.shape),
             bytesText(bytes), bytesText(limits::tensorBytes));
    }
    return bytes;
}

Tensor Tensor::uninitialized(TensorSpec spec)
{
    require(sizeOf(spec.type) > 0, "tensors of type {} are not supported", nameOf(spec.type));
    Tensor tensor;
    tensor.m_data = allocateValues(byteSizeOf(spec));
    tensor.m_count = elementCount(spec.shape);
    tensor.m_spec = std::move(spec);
    return tensor;
}

Tensor Tensor::zeros(TensorSpec spec)
{
    Tensor tensor = uninitialized(std::move(spec));
    std::memset(tensor.m_data.get(), 0, tensor.bytes().size());
    return tensor;
}

Tensor Tensor::copyOf(TensorSpec spec, std::span<const std::byte> bytes)
{
    if (std::ssize(bytes) != byteSizeOf(spec)) {
        fail("{} bytes of data, but {} of shape {} needs {}", bytes.size(), nameOf(spec.type), shapeText(spec.shape),
             byteSizeOf(spec));
    }
    Tensor tensor = uninitialized(std::move(spec));
    std::ranges::copy(bytes, tensor.m_data.get());
    return tensor;
}

Tensor Tensor::reinterpreted(TensorSpec spec) const
{
    if (byteSizeOf(spec) != byteSize() || sizeOf(spec.type) == 0) {
        fail("{} of shape {} cannot be read as {} of shape {}", nameOf(type()), shapeText(shape()), nameOf(spec.type),
             shapeText(spec.shape));
    }
    Tensor view;
    view.m_data = m_data;
    view.m_count = elementCount(spec.shape);
    view.m_spec = std::move(spec);
    return view;
}

Tensor Tensor::reshaped(Shape shape) const
{
    return reinterpreted({type(), std::move(shape), quantization()});
}

Tensor Tensor::withQuantization(QuantizationPtr quantization) const
{
    Tensor view = *this;
    view.m_spec.quantization = std::move(quantization);
    return view;
}

bool Tensor::operator==(const Tensor& other) const
{
    if (type() != other.type() || shape() != other.shape())
        return false;
    return sharesValuesWith(other) || std::memcmp(m_data.get(), other.m_data.get(), bytes().size()) == 0;
}

void* Tensor::elementsOfSize(std::size_t size) const
{
    require(size == sizeOf(type()), "found a tensor of {}, expected elements of {} bytes", nameOf(type()), size);
    return m_data.get();
}

} // namespace layerscope
