#pragma once

#include "engine/operators/shared/elementwise.h"

/// Operators of one input, and conversions between types.
namespace layerscope {

using FloatFunction = std::function<float(float)>;

float coefficient(const NodeView& node, std::string_view name, double fallback);
/// Whether the input is int16.
bool hasWords(const NodeView& node);

/// `steps` takes a code without its zero point.
Kernel mappingCodes(const NodeView& node, const CodeScales& scales,
                    std::function<std::int64_t(std::int32_t, Rounding)> steps);

/// TFLite has a table for each width: exact for 8 bits, interpolated for 16.
Kernel tabulated(const NodeView& node, const FloatFunction& function);

Kernel mappingReals(const NodeView& node, const RealFunction& function);
Kernel mappingCurve(const NodeView& node, Curve curve);

/// For functions that must be exact on 64-bit integers: `function(x, constant)`.
Kernel combiningWith(const NodeView& node, const BinaryFunction& function, double constant);

/// Codes on one scale for each sign of the input.
Kernel rescaling(const NodeView& node, float negativeSlope, FloatRange limits = {});

Kernel clamping(const NodeView& node, FloatRange limits);

template <double (*function)(double)>
Kernel prepareReal(const NodeView& node)
{
    return mappingReals(node, function);
}

template <Curve::Kind kind>
Kernel prepareCurve(const NodeView& node)
{
    return mappingCurve(node, {kind});
}

double signOf(double x);
Kernel prepareRelu(const NodeView& node);
Kernel prepareAbs(const NodeView& node);
Kernel prepareNegate(const NodeView& node);
Kernel prepareLogicalNot(const NodeView& node);
Kernel prepareElu(const NodeView& node);

Overflow overflowOf(const NodeView& node);
Kernel casting(const NodeView& node, ElementType type);
void requireCodeType(ElementType type, std::string_view role);

/// Weights are dequantized only once: getting the same tensor each time spares the next node from packing it again.
bool readsWeights(const NodeView& node);

} // namespace layerscope
