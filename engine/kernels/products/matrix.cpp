#include "engine/kernels/products/matrix.h"

namespace layerscope {

WeightMatrix::WeightMatrix(std::span<const float> values, std::int64_t inputs, std::int64_t outputs, Order order)
    : m_shape{.groupInputs = inputs, .groupOutputs = outputs},
      m_weights(packWeights(m_shape, values,
                            order == Order::InputsFirst ? WeightStrides{.output = 1, .input = outputs}
                                                        : WeightStrides{.output = inputs, .input = 1}))
{
}

void WeightMatrix::multiply(std::span<const float> rows, std::span<float> products, std::span<const float> bias,
                            const ConvOptions& options) const
{
    if (products.empty())
        return;
    ConvShape shape = m_shape;
    shape.images = std::ssize(products) / shape.groupOutputs;
    convolve(shape, m_weights, FloatConvolution{rows, bias, products}, options);
}

} // namespace layerscope
