#pragma once

#include "engine/compare/plan.h"

namespace layerscope {

/// Attention hides a position from its softmax by adding a huge negative number. Such a value does not matter, but it
/// would dwarf the error of those that do.
class MaskedValues {
public:
    /// None are masked unless only softmaxes read the tensor. `reference` is its float32 value, or no value.
    MaskedValues(const ComparisonPlan& plan, int measured, const Tensor& reference);

    std::int64_t count() const { return m_count; }
    /// A float32 tensor of the same size, with zeros in their places.
    Tensor without(const Tensor& real) const;
    /// What a range must cover: the other values, and enough below them to keep these hidden.
    Interval neededRange() const;

private:
    Tensor m_reference;
    float m_limit = 0;
    std::int64_t m_count = 0;
};

} // namespace layerscope
