#pragma once

#include "engine/kernels/elementwise/quantizing.h"
#include "engine/kernels/elementwise/tensor_math.h"
#include "engine/operators/shared/moving.h"

/// What the element-wise, reducing and normalizing operators have in common.
namespace layerscope {

Workers workersOf(Frame& frame);

/// A kernel whose one output is what `compute` returns.
Kernel computing(TensorSpec output, std::function<Tensor(Frame&)> compute);
/// The same, with the first input's type and shape.
Kernel computingLikeInput(const NodeView& node, std::function<Tensor(Frame&)> compute);

/// The common shape of all inputs.
Shape broadcastInputs(const NodeView& node);
/// Throws unless the inputs from `first` on have one type, which it returns.
ElementType sharedInputType(const NodeView& node, std::size_t first = 0);

/// Whether the first input holds codes, in a format whose operators go by the scales of their tensors.
bool worksOnCodes(const NodeView& node);
/// For operators that have no quantized form.
void requireUnquantized(const NodeView& node);

/// The parameters of a node that works on codes: those of its first input, and of its output.
struct CodeScales {
    Affine input;
    Affine output;
    CodeOutput codes;

    explicit CodeScales(const NodeView& node, FloatRange activation = {});

    CodeOperand operand(const Frame& frame) const { return {frame.input(0), input.zeroPoint}; }
};

/// The int64 position of each row's largest or smallest value. It keeps the reduced axis, with size 1.
Tensor positionsOfExtremes(const Tensor& values, const RowLayout& rows, bool largest, bool last, Workers workers);

/// A quantized kernel that turns each row along the last axis into steps.
Kernel mappingCodeRows(const NodeView& node, const CodeScales& scales, RowSteps steps);

} // namespace layerscope
