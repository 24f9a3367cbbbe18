#pragma once

#include "model/tensor/convert.h"

#include <random>

namespace layerscope::test {

/// Seeded random numbers and tensors.
class Draws {
public:
    explicit Draws(int seed) : m_random(seed) {}

    std::int64_t between(std::int64_t lowest, std::int64_t highest)
    {
        return std::uniform_int_distribution(lowest, highest)(m_random);
    }

    bool coin() { return between(0, 1) == 1; }
    float real(float lowest, float highest) { return std::uniform_real_distribution(lowest, highest)(m_random); }

    Tensor floats(const Shape& shape, float lowest = -1, float highest = 1)
    {
        Tensor tensor = Tensor::uninitialized({ElementType::Float32, shape});
        for (float& value : tensor.writable<float>())
            value = real(lowest, highest);
        return tensor;
    }

    Tensor integers(ElementType type, const Shape& shape, CodeRange range)
    {
        Tensor tensor = Tensor::uninitialized({ElementType::Int64, shape});
        for (std::int64_t& value : tensor.writable<std::int64_t>())
            value = between(range.lowest, range.highest);
        return convert(tensor, type);
    }

    /// Over the type's whole range.
    Tensor codes(ElementType type, const Shape& shape) { return integers(type, shape, codeRangeOf(type)); }

private:
    std::mt19937 m_random;
};

} // namespace layerscope::test
