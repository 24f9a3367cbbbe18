#pragma once

#include "engine/runtime/storage.h"

namespace layerscope {

struct ScatterPoint {
    double reference = 0;
    double value = 0;
    /// The elements that it stands for, and the first of them.
    std::int64_t count = 0;
    std::int64_t element = 0;
};

/// Each element's value against the reference's. Elements that would fall on the same spot of a plot become one
/// point, so that no outlier is lost however large the tensor is.
struct Scatter {
    std::vector<ScatterPoint> points;
    /// Of both sides.
    Interval range;
    /// Elements that are left out.
    std::int64_t nonFinite = 0;
};

/// Empty unless both have values, and as many.
Scatter scatterOf(const Tensor& reference, const Tensor& value);

} // namespace layerscope
