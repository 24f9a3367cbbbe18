#pragma once

#include "engine/kernels/movement/blocks.h"
#include "engine/kernels/movement/strided_copy.h"
#include "engine/operators/shared/checks.h"

/// What the operators that move, pick and rearrange elements have in common.
namespace layerscope {

/// A kernel with one output. `run` is left out if that is empty, so it may divide by any of the output's sizes.
Kernel producing(TensorSpec output, std::function<void(Frame&)> run);
/// Outputs that `prepare` has worked out already. The kernel reads no input.
Kernel giving(const Tensors& values);
/// The first input under another shape.
Kernel sharingInput(const NodeView& node, Shape shape);
/// The elements of a view of the first input, in the view's order, under `shape`.
Kernel copyingView(const NodeView& node, const StridedView& view, Shape shape);
Kernel copyingView(const NodeView& node, const StridedView& view);

/// One element of a type.
Tensor scalarOf(ElementType type, double value);
/// The code for real 0: the zero point of an output that is declared as codes, else 0.
Tensor zeroOfOutput(const NodeView& node);

/// As `unsignedAxis` does, refusing an axis that is given twice.
std::vector<std::size_t> distinctAxes(std::size_t rank, const Shape& axes);
/// 0, 1, ... up to `count` − 1.
Shape countingUpTo(std::size_t count);
/// The sizes in [first, last).
Shape axesBetween(const Shape& shape, std::size_t first, std::size_t last);
Shape joinedShapes(Shape first, const Shape& second);

} // namespace layerscope
