#pragma once

#include "engine/kernels/elementwise/vector_codes.h"
#include "engine/kernels/movement/blocks.h"

/// Whole tensors of codes: to and from real numbers, and through the integer formulas.
namespace layerscope {

/// Scales and zero points as float32 tensors that broadcast to the codes.
struct ScaleTensors {
    Tensor scales;
    Tensor zeroPoints;

    /// Throws if the number of scales does not fit the shape.
    static ScaleTensors of(const Quantization& quantization, const Shape& shape);
};

Tensor dequantizeTensor(const Tensor& codes, const ScaleTensors& scaling, Workers workers);

struct CodeFormat {
    /// An integer type of at most 32 bits, or a small float.
    ElementType type;
    Ties ties = Ties::ToEven;
    Overflow overflow = Overflow::Saturate;
};

/// Counts the integer codes that it clips. NaN becomes the zero point.
Tensor quantizeTensor(const Tensor& values, const ScaleTensors& scaling, CodeFormat format, Workers workers);

/// Codes of at most 32 bits.
struct CodeOperand {
    Tensor codes;
    std::int32_t zeroPoint = 0;

    /// As int32, without the zero point.
    Tensor centred(Workers workers) const;
};

struct CodeOutput {
    ElementType type;
    OutputRange range;
};

/// The functions take codes without their zero point, and give steps.
Tensor mapCodes(const std::function<std::int64_t(std::int32_t)>& steps, const CodeOperand& input,
                const CodeOutput& output, Workers workers);
Tensor combineCodes(const std::function<std::int64_t(std::int32_t, std::int32_t)>& steps, const CodeOperand& a,
                    const CodeOperand& b, const CodeOutput& output, Workers workers);
Tensor combineCodes(const CodeFormula& formula, Rounding rounding, const CodeOperand& a, const CodeOperand& b,
                    const CodeOutput& output, Workers workers);

/// Of the codes without their zero point, as int32. It keeps the reduced axes, with size 1.
Tensor sumCodes(const CodeOperand& input, const RowLayout& rows, Workers workers);

} // namespace layerscope
