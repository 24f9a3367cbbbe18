#include "engine/stepping/clipping.h"

#include <cmath>

namespace layerscope {

double clippedShare(const Node& node, const NodeResult& result)
{
    if (result.clipped == ClipCounts() || result.outputs.empty() || node.facts.hasFixedRange)
        return 0;
    const Tensor& output = result.outputs[0];
    if (!output.quantization() || !isInteger(output.type()) || output.count() == 0)
        return 0;

    const CodeRange codes = codeRangeOf(output.type());
    const double step = output.quantization()->scale();
    const double lowest = output.quantization()->realOf(codes.lowest);
    const double highest = output.quantization()->realOf(codes.highest);

    // A converter drops an activation whose limits the range implies: 0, and perhaps 6.
    const ActivationFacts& activation = node.facts.activation;
    const bool floorIsMeant = lowest == 0 || activation.lowest == 0 || lowest <= activation.lowest + step;
    const bool topIsMeant = highest >= activation.highest - step || (lowest == 0 && std::abs(highest - 6) <= step);
    const std::int64_t clipped = (floorIsMeant ? 0 : result.clipped.below) + (topIsMeant ? 0 : result.clipped.above);
    return static_cast<double>(clipped) / static_cast<double>(output.count());
}

} // namespace layerscope
