#include "engine/operators/shared/fourier.h"

#include "engine/operators/shared/moving.h"
#include "model/tensor/convert.h"

namespace layerscope {
namespace {

using enum ElementType;

} // namespace

Tensor complexOf(const Tensor& parts)
{
    const Shape shape = axesBetween(parts.shape(), 0, parts.rank() - 1);
    Tensor both = Tensor::zeros({Float64, joinedShapes(shape, {2})});
    copyStrided(convert(parts, Float64), StridedView::of(parts.shape()), both,
                StridedView::of(both.shape()).sliced(shape.size(), 0, parts.shape().back()));
    return both.reinterpreted({Complex128, shape});
}

Tensor partsOf(const Tensor& numbers, ElementType type, std::int64_t parts)
{
    const Tensor both = numbers.reinterpreted({Float64, joinedShapes(numbers.shape(), {2})});
    return convert(copyOfView(both, StridedView::of(both.shape()).sliced(numbers.rank(), 0, parts)), type);
}

} // namespace layerscope
