#pragma once

#include "engine/compare/comparer.h"

namespace layerscope {

/// Where damage to the model's result is measured: its outputs, but before a final softmax or sigmoid, which
/// saturate and so hide it, and before any arg max or the like, after which an error is all or nothing.
std::vector<int> findProbes(const ComparisonPlan& plan, const Tensors& values);

/// For a concatenation, the error of each input's part of `measured`; for another layer, none.
/// `reference` has the reference's values by tensor.
PartSums errorsOfSlices(const ComparisonPlan& plan, const Tensors& reference, int measured, const Tensor& value);

/// The error at the probes, over any number of inputs.
class OutputNoise {
public:
    /// `values` are by tensor, and may be quantized.
    void add(const ComparisonPlan& plan, const Tensors& reference, const Tensors& values);
    OutputNoise& operator+=(const OutputNoise& other);

    /// From the mean of noise over signal, so that a small output counts as much as a large one.
    std::optional<double> sqnrDb() const;

private:
    std::map<int, PartSums> m_sums;
};

} // namespace layerscope
