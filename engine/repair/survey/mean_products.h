#pragma once

#include "engine/precision/edits.h"

#include <map>
#include <vector>

namespace layerscope {

/// The mean of tensors of one shape.
class MeanTensor {
public:
    void add(const Tensor& real);
    /// No value if there were none, or their shapes differed.
    Tensor mean() const;

private:
    Shape m_shape;
    std::vector<double> m_sums;
    std::int64_t m_count = 0;
    bool m_hasOneShape = true;
};

/// A product is linear, so its mean result over many inputs is its result on their mean.
class MeanProducts {
public:
    /// `values` are those of a run in float.
    MeanProducts(const Edits& edits, const std::vector<int>& products, const Tensors& values);

    /// For each channel, the mean of what the product makes of these real values, before its bias and its activation.
    std::vector<double> of(int node, const Tensor& weights, const Tensor& input) const;

private:
    ModelPtr m_linear;
    /// By node, with those left out that `of` is given.
    std::map<int, Tensors> m_operands;
};

} // namespace layerscope
