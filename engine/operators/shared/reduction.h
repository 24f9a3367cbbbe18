#pragma once

#include "engine/kernels/elementwise/tensor_math.h"
#include "engine/operators/shared/operator.h"

/// Operators that fold or normalize rows.
namespace layerscope {

using Reducer = Tensor (*)(const Tensor&, const RowLayout&, Workers);

/// The rows that a node reduces, and the shape of its output.
struct Reduced {
    RowLayout rows;
    Shape shape;

    Reduced(const NodeView& node, const Shape& axes, bool keepsAxes)
        : rows(node.input(0).shape, axes), shape(rows.reducedShape(keepsAxes))
    {
    }
};

Kernel reducing(const NodeView& node, const Reduced& reduced, Reducer reducer);

template <const RowFold& fold>
Tensor folded(const Tensor& values, const RowLayout& rows, Workers workers)
{
    return reduce(fold, values, rows, workers);
}

/// The position of each row's largest or smallest value; of equal ones the first, unless `last`.
Kernel findingExtremes(const NodeView& node, const Reduced& reduced, bool largest, bool last);

/// Running totals along the axis that input 1 names.
Kernel accumulating(const NodeView& node, const RowFold& fold);

template <const RowFold& fold>
Kernel prepareCumulative(const NodeView& node)
{
    return accumulating(node, fold);
}

Kernel floatSoftmax(const NodeView& node, const RowLayout& rows, float beta, bool logarithmic);

/// Divides each row by its L1 or L2 norm, or by `least` if that is larger. A row of zeros stays as it is.
Kernel dividingByNorm(const NodeView& node, std::int64_t order, double least);

/// x / (bias + alpha × the sum of squares over neighbouring channels)^beta.
struct LocalResponse {
    std::int64_t before;
    std::int64_t after;
    double bias;
    double alpha;
    double beta;
    /// TFLite's reference kernel ends its window one channel early. Its optimized kernel does not.
    bool referenceEndsEarly = false;
};

Kernel normalizingLocally(const NodeView& node, std::int64_t axis, LocalResponse how);

} // namespace layerscope
