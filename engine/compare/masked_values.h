#pragma once

#include "engine/compare/plan.h"

namespace layerscope {

/// The values of a tensor that do not matter, and would dwarf or blur the error of those that do: those of a text's
/// padding, and those that a huge negative number hides from a softmax.
class MaskedValues {
public:
    /// `reference` has the reference's real values by tensor.
    MaskedValues(const ComparisonPlan& plan, int measured, const Tensors& reference);

    /// Whether a mask's constant is among the tensor's values, or was when its range was calibrated.
    bool hasMask() const { return m_hasMask; }
    /// A float32 tensor of the same size, with zeros in their places.
    Tensor without(const Tensor& real) const;
    /// What a range must cover: the other values, and enough below them to keep the masked ones hidden.
    Interval neededRange() const;

private:
    void leaveOutPadding(const Tensor& mask);

    Tensor m_reference;
    /// By element; empty if all matter.
    std::vector<std::uint8_t> m_isLeftOut;
    bool m_hasMask = false;
};

} // namespace layerscope
