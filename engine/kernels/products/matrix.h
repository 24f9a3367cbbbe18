#pragma once

#include "engine/kernels/products/convolution.h"

#include <span>

namespace layerscope {

/// The right-hand side of float matrix products, packed once for any number of them.
class WeightMatrix {
public:
    enum class Order : std::uint8_t {
        /// [inputs][outputs], the matrix as it is written in a product.
        InputsFirst,
        /// [outputs][inputs], as layers store their weights.
        OutputsFirst,
    };

    WeightMatrix(std::span<const float> values, std::int64_t inputs, std::int64_t outputs, Order order);

    /// products[row][output] = bias[output] + Σ rows[row][input] × matrix(input, output). The bias may be empty.
    /// There are as many rows as `products` has room for.
    void multiply(std::span<const float> rows, std::span<float> products, std::span<const float> bias = {},
                  const ConvOptions& options = {}) const;

private:
    ConvShape m_shape;
    PackedWeights m_weights;
};

} // namespace layerscope
