#pragma once

#include "model/tensor/element_type.h"
#include "model/tensor/quantization.h"
#include "model/tensor/shape.h"

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace layerscope {

/// Everything about a tensor but its values.
struct TensorSpec {
    ElementType type = ElementType::Unknown;
    Shape shape;
    QuantizationPtr quantization;

    std::size_t rank() const { return shape.size(); }
    bool operator==(const TensorSpec& other) const;
};

/// Throws if the shape is negative, overflows or is over the stated limits.
std::int64_t byteSizeOf(const TensorSpec& spec);

/// Dense row-major values. Copies share them, so only the maker of a tensor writes to it, before handing it on.
/// A default-made tensor is "no value" and tests false.
class Tensor {
public:
    Tensor() = default;

    static Tensor uninitialized(TensorSpec spec);
    static Tensor zeros(TensorSpec spec);
    /// Throws unless there are exactly as many bytes as `spec` needs.
    static Tensor copyOf(TensorSpec spec, std::span<const std::byte> bytes);

    template <class T>
    static Tensor of(Shape shape, const std::vector<T>& values, QuantizationPtr quantization = {})
    {
        return copyOf({elementTypeOf<T>(), std::move(shape), std::move(quantization)},
                      std::as_bytes(std::span(values)));
    }

    explicit operator bool() const { return m_data != nullptr; }

    const TensorSpec& spec() const { return m_spec; }
    ElementType type() const { return m_spec.type; }
    const Shape& shape() const { return m_spec.shape; }
    const QuantizationPtr& quantization() const { return m_spec.quantization; }
    std::size_t rank() const { return m_spec.rank(); }
    std::int64_t count() const { return m_count; }
    std::int64_t byteSize() const { return std::ssize(bytes()); }

    std::span<const std::byte> bytes() const { return {m_data.get(), m_count * sizeOf(type())}; }
    std::span<std::byte> writableBytes() { return {m_data.get(), m_count * sizeOf(type())}; }

    /// Throws unless T has the size of an element. Bool elements are read as std::uint8_t.
    template <class T>
    std::span<const T> values() const
    {
        return {static_cast<const T*>(elementsOfSize(sizeof(T))), static_cast<std::size_t>(m_count)};
    }

    template <class T>
    std::span<T> writable()
    {
        return {static_cast<T*>(elementsOfSize(sizeof(T))), static_cast<std::size_t>(m_count)};
    }

    /// These three share the values.
    Tensor reinterpreted(TensorSpec spec) const;
    Tensor reshaped(Shape shape) const;
    Tensor withQuantization(QuantizationPtr quantization) const;
    /// A copy with values of its own, to write to.
    Tensor clone() const { return copyOf(m_spec, bytes()); }

    bool sharesValuesWith(const Tensor& other) const { return m_data == other.m_data; }
    /// The same type, shape and bits.
    bool operator==(const Tensor& other) const;

private:
    void* elementsOfSize(std::size_t size) const;

    TensorSpec m_spec;
    std::int64_t m_count = 0;
    std::shared_ptr<std::byte> m_data;
};

using Tensors = std::vector<Tensor>;

} // namespace layerscope
