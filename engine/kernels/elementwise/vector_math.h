#pragma once

#include "engine/kernels/elementwise/scalar_math.h"

#include <span>
#include <utility>

/// The float32 forms of scalar_math.h, on the widest vectors that the processor has. Except in `softmax`, a result may
/// be its own input.
namespace layerscope {

void applyCurve(Curve curve, std::span<const float> values, std::span<float> result);
void applyBinary(FastBinary function, std::span<const float> a, std::span<const float> b, std::span<float> result);
/// values × scales + shifts, rounded twice.
void multiplyAdd(std::span<const float> values, std::span<const float> scales, std::span<const float> shifts,
                 std::span<float> result);

/// Each value becomes the nearest multiple of `step`, halves to even, from `lowest` to `highest` steps.
void roundToSteps(std::span<float> values, float step, float lowest, float highest);

/// The least and the greatest of the values and 0. NaN is passed over.
std::pair<float, float> rangeWithZero(std::span<const float> values);

/// `values` is a matrix with a column for each sum.
void sumColumns(std::span<const float> values, std::span<float> sums);

RowMoments standardize(std::span<const float> row, Standardization how, std::span<float> result);
void softmax(std::span<const float> row, float beta, bool logarithmic, std::span<float> result);

} // namespace layerscope
