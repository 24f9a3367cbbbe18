#pragma once

#include "engine/kernels/movement/blocks.h"
#include "engine/kernels/movement/strided_copy.h"
#include "engine/operators/shared/checks.h"
#include "model/tensor/convert.h"

/// Operators that change or read a shape, cut a tensor into parts, or join parts.
namespace layerscope {

/// Replaces the one −1 by the size that makes the element counts equal.
Shape withInferredSize(Shape shape, const Shape& input);

/// Without axes, it drops every size of 1.
Kernel squeezing(const NodeView& node, const Shape& axes);

Kernel prepareUnsqueeze(const NodeView& node);
Kernel prepareIdentity(const NodeView& node);

/// The kernel reads no input, so that shape inference can run it.
Kernel givingIntegers(const NodeView& node, Shape shape, const Shape& numbers);

Kernel prepareShape(const NodeView& node);
Kernel filledWith(const Tensor& value, Shape shape);
Kernel prepareRange(const NodeView& node);

/// Python's [begin:end:step] on one axis.
StridedView pythonSlice(const StridedView& view, std::size_t axis, std::int64_t begin, std::int64_t end,
                        std::int64_t step);

/// Cuts the input at `position` into the outputs.
Kernel splitting(const NodeView& node, std::size_t position, std::size_t axis, const Shape& sizes);

/// One size for each output, rounded up.
Shape evenParts(const NodeView& node, std::int64_t total);

/// Gives part i as it goes into the output.
using PartReader = std::function<Tensor(Frame& frame, std::size_t i)>;

Kernel joining(const std::vector<TensorSpec>& inputs, std::int64_t writtenAxis, PartReader read);
Tensor partAsItIs(Frame& frame, std::size_t i);
std::vector<TensorSpec> inputSpecs(const NodeView& node);
Kernel prepareConcat(const NodeView& node);

/// What each of the 256 codes becomes before it is clamped, indexed by its byte. Empty if nothing changes.
using Recoding = std::vector<std::int64_t>;
Recoding recodingOf(ElementType type, Affine from, Affine to, Ties ties);
Tensor recoded(const Tensor& part, const Recoding& codes, ClipCounts& clipped);

} // namespace layerscope
