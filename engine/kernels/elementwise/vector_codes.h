#pragma once

#include "engine/kernels/elementwise/code_math.h"

#include <span>

/// Arithmetic on codes of one byte, on the widest vectors that the processor has. The results and the counts are
/// exactly those of code_math.h.
namespace layerscope {

struct ByteCodes {
    std::span<const std::uint8_t> bytes;
    bool isSigned = false;
    std::int32_t zeroPoint = 0;

    /// Without the zero point.
    std::int32_t operator[](std::size_t i) const
    {
        return (isSigned ? static_cast<std::int8_t>(bytes[i]) : bytes[i]) - zeroPoint;
    }
};

/// A scale and a zero point for each element.
struct ElementScales {
    std::span<const float> scales;
    std::span<const float> zeroPoints;
};

ClipCounts applyFormula(const CodeFormula& formula, Rounding rounding, const ByteCodes& a, const ByteCodes& b,
                        const OutputRange& range, std::span<std::uint8_t> result);

ClipCounts quantizeBytes(std::span<const float> values, ElementScales scales, Ties ties, CodeRange range,
                         std::span<std::uint8_t> result);
void dequantizeBytes(const ByteCodes& codes, ElementScales scales, std::span<float> result);

/// `codes` is a matrix with a column for each sum. Sums wrap around.
void sumColumns(const ByteCodes& codes, std::span<std::int32_t> sums);

} // namespace layerscope
