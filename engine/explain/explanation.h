#pragma once

#include "engine/kernels/arithmetic.h"
#include "model/graph/model.h"

#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace layerscope {

/// One number that an operator read.
struct Factor {
    /// A row-major index; `noIndex` for padding.
    std::int64_t element = noIndex;
    /// As the sum takes it: a code, or a real value.
    double value = 0;
    /// The code behind a real value that comes from a DequantizeLinear.
    std::optional<double> code;
};

struct ExplainedProduct {
    Factor input;
    Factor weight;
    /// After the zero points have been taken off.
    double product = 0;
    /// The accumulator after this product.
    double sum = 0;

    /// For ranking: a NaN is the largest.
    double size() const { return std::isnan(product) ? HUGE_VAL : std::abs(product); }
};

struct ExplainedStep {
    std::string name;
    /// The arithmetic, with the figures put in.
    std::string working;
    double value = 0;
    /// A clamp or a saturation changed the value here.
    bool clips = false;
};

/// How one element came to its value.
struct Explanation {
    TensorId tensor;
    std::int64_t element = 0;
    Shape shape;
    /// The node where the arithmetic starts. QuantizeLinear, DequantizeLinear, Relu and Clip after it are steps.
    int node = noIndex;

    /// Of a convolution or matrix product: its window and weights, in the order of the sum.
    std::vector<ExplainedProduct> products;
    int inputTensor = noIndex;
    Shape inputShape;
    Shape weightShape;

    /// The last one's value is the result.
    std::vector<ExplainedStep> steps;
    double stored = 0;
    /// What a stored code stands for.
    std::optional<double> real;

    /// False if the tensor did not come from these inputs: it was changed, supplied or simulated.
    bool arrives() const;
};

/// Gives the value of a tensor of the graph, weights included, or no value.
using TensorValues = std::function<Tensor(int tensor)>;

/// Works the element out again from its node's inputs, one operation at a time, without the engine's fast kernels.
/// Throws, saying why, if its node is no convolution, matrix product or addition, or has not run.
Explanation explainValue(const Model& model, TensorId id, std::int64_t element, const TensorValues& valueOf,
                         const Arithmetic& arithmetic);

/// With as many digits as tell the number from its neighbours.
std::string exactText(double value);
/// "−12, which stands for 0.25"
std::string storedText(const Explanation& explanation);
/// Whether the steps arrive at the stored value, and if not, what that means.
std::string verdictText(const Explanation& explanation);
/// "97", or "0.25 (code 97)"
std::string factorText(const Factor& factor);
/// "[0, 3, 4, 7]", or "padding" for `noIndex`.
std::string elementText(const Shape& shape, std::int64_t element);
/// From "0,3,4,7", with or without brackets, or from one row-major index. Throws if that is no element of the shape.
std::int64_t parseElement(const Shape& shape, std::string_view text);

} // namespace layerscope
