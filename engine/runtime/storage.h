#pragma once

#include "engine/kernels/arithmetic.h"
#include "model/graph/model.h"
#include "model/tensor/convert.h"

#include <limits>

namespace layerscope {

/// Real values from `lowest` to `highest`. It starts empty.
struct Interval {
    double lowest = std::numeric_limits<double>::infinity();
    double highest = -std::numeric_limits<double>::infinity();

    static Interval everything() { return {Interval().highest, Interval().lowest}; }

    bool empty() const { return lowest > highest; }
    double width() const { return empty() ? 0 : highest - lowest; }
    /// The largest absolute value.
    double reach() const;
    void include(const Interval& other);
    bool operator==(const Interval&) const = default;
};

/// Of the finite values of a float32 tensor.
Interval extremesOf(const Tensor& real);
/// "0 … 1.5"
std::string intervalText(const Interval& interval);

/// How a tensor's real values are held. The default loses nothing.
struct Storage {
    ElementType type = ElementType::Float32;
    QuantizationPtr quantization;
    /// bfloat16 made by dropping bits instead of rounding.
    bool truncates = false;

    bool isExact() const { return type == ElementType::Float32; }
    /// Integer codes with one scale.
    bool hasSteps() const { return quantization && quantization->isPerTensor() && isInteger(type); }
    /// What it can hold; everything, unless it has steps.
    Interval range() const;
    bool operator==(const Storage& other) const;
};

Storage storageOf(const TensorInfo& tensor);
Storage storageOf(const Tensor& tensor);

/// Whether a tensor stands for real numbers, rather than for indices, sizes or flags.
bool holdsReals(const Tensor& tensor);

/// Float32 values as the storage holds them. Any other tensor is returned as it is.
Tensor store(const Tensor& real, const Storage& storage, Ties ties);
Tensor store(const Tensor& real, const Storage& storage, Ties ties, ClipCounts& clipped);

/// As `realValues`, with the fast kernel for the codes of an activation.
Tensor restored(const Tensor& stored);

/// Float32 values, limited to the interval.
Tensor clamped(const Tensor& real, const Interval& interval);

enum class Symmetry : std::uint8_t { Asymmetric, Symmetric, PowerOfTwo };

/// Integer storage that just covers the range and zero.
Storage storageCovering(const Interval& range, ElementType type, Symmetry symmetry);

/// Weights as symmetric codes, with one scale or with one for each index along `channelAxis`.
Tensor quantizeWeights(const Tensor& real, ElementType type, Symmetry symmetry, std::optional<int> channelAxis);

/// The largest absolute value at each index along the axis.
std::vector<double> channelReaches(const Tensor& real, int axis);

} // namespace layerscope
