#pragma once

#include "model/tensor/tensor.h"

#include <cstdint>
#include <span>

/// Moving elements about without looking at them, so that one copy serves every type.
namespace layerscope {

/// A way to walk over a dense tensor. Strides and offset count elements; a stride may be zero or negative.
struct StridedView {
    Shape shape;
    Shape strides;
    std::int64_t offset = 0;

    static StridedView of(const Shape& dense);

    /// Axis i of the result is axis `order[i]` of this view.
    StridedView permuted(std::span<const std::int64_t> order) const;
    /// `count` positions of an axis. The caller has checked that they exist.
    StridedView sliced(std::size_t axis, std::int64_t first, std::int64_t count, std::int64_t step = 1) const;
    /// By NumPy's rule. Throws if the shapes do not fit.
    StridedView broadcastTo(const Shape& target) const;

    /// Calls `visit(offset)` for each element, in row-major order.
    template <class Visitor>
    void forEach(Visitor visit) const
    {
        Shape index(shape.size());
        std::int64_t at = offset;
        for (std::int64_t left = elementCount(shape); left > 0; --left) {
            visit(at);
            for (std::size_t axis = shape.size(); axis-- > 0;) {
                at += strides[axis];
                if (++index[axis] < shape[axis])
                    break;
                at -= strides[axis] * shape[axis];
                index[axis] = 0;
            }
        }
    }
};

/// The offset of a view's element, by its row-major number.
std::int64_t offsetAt(const StridedView& view, std::int64_t element);

/// The views have one shape. Throws if either leaves its tensor.
void copyStrided(const Tensor& source, const StridedView& from, Tensor& target, const StridedView& to);

/// A new dense tensor with the view's shape and elements.
Tensor copyOfView(const Tensor& source, const StridedView& view);
Tensor transposed(const Tensor& source, const Shape& order);

/// `value` is one element of the target's type.
void fillWith(Tensor& target, const Tensor& value);
void fillWith(Tensor& target, const StridedView& part, const Tensor& value);

/// NumPy's `take`, for indices known to lie on the axis. With several `batches`, the axes before `axis` and the
/// indices are both cut into that many equal parts, and each part is taken by its own indices.
Tensor takeAlong(const Tensor& source, std::size_t axis, std::span<const std::int64_t> indices,
                 std::int64_t batches = 1);

} // namespace layerscope
