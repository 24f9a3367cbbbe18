#include "engine/kernels/elementwise/dynamic_quantization.h"

#include "engine/kernels/elementwise/vector_math.h"

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

struct RunParameters {
    float scale = 1;
    std::int32_t zeroPoint = 0;
};

/// A NaN, which has no code, gives the lowest.
std::int32_t limited(double code, std::int32_t lowest, std::int32_t highest)
{
    return code > lowest ? static_cast<std::int32_t>(std::min<double>(code, highest)) : lowest;
}

template <class CodeOf>
void encode(std::span<const float> values, std::span<std::uint8_t> codes, CodeOf codeOf)
{
    std::ranges::transform(values, codes.begin(),
                           [&](float value) { return static_cast<std::uint8_t>(codeOf(value)); });
}

RunParameters quantizeRun(std::span<const float> values, DynamicScheme scheme, std::span<std::uint8_t> codes)
{
    const auto [lowest, highest] = rangeWithZero(values);
    if (lowest == highest) {
        std::ranges::fill(codes, 0);
        return {};
    }
    if (scheme == DynamicScheme::Symmetric) {
        const float reach = std::max(-lowest, highest);
        encode(values, codes, [gain = 127 / reach](float x) { return limited(std::round(x * gain), -127, 127); });
        return {reach / 127};
    }
    if (scheme == DynamicScheme::Asymmetric) {
        const double exactScale = (double{highest} - lowest) / 255;
        const auto scale = static_cast<float>(exactScale);
        const std::int32_t zero = limited(std::round(-128 - lowest / exactScale), -128, 127);
        encode(values, codes,
               [zero, gain = 1 / scale](float x) { return limited(std::round(zero + x * gain), -128, 127); });
        return {scale, zero};
    }
    const float scale = (highest - lowest) / 255;
    const std::int32_t zero = limited(std::nearbyint(-lowest / scale), 0, 255);
    encode(values, codes, [=](float x) { return limited(std::nearbyint(x / scale) + zero, 0, 255); });
    return {scale, zero};
}

} // namespace

DynamicCodes quantizeDynamically(std::span<const float> values, std::int64_t runs, DynamicScheme scheme)
{
    const ElementType type = scheme == DynamicScheme::Unsigned ? ElementType::UInt8 : ElementType::Int8;
    DynamicCodes result{Tensor::uninitialized({type, {std::ssize(values)}})};
    for (std::int64_t run = 0; run < runs; ++run) {
        const std::int64_t length = std::ssize(values) / runs;
        const RunParameters parameters =
            quantizeRun(values.subspan(run * length, length), scheme,
                        result.codes.writable<std::uint8_t>().subspan(run * length, length));
        result.scales.push_back(parameters.scale);
        result.zeroPoints.push_back(parameters.zeroPoint);
    }
    return result;
}

Tensor roundedInBlocks(const Tensor& values, std::int64_t depth, std::int64_t block, ElementType type,
                       const std::function<float(float)>& scaleOf)
{
    const auto highestCode = static_cast<float>(codeRangeOf(type).highest);
    Tensor rounded = values.clone();
    for (std::int64_t first = 0; first < values.count();) {
        const std::span<float> part = rounded.writable<float>().subspan(first, std::min(block, depth - first % depth));
        const auto [lowest, highest] = rangeWithZero(part);
        const float scale = lowest < highest ? scaleOf(std::max(-lowest, highest)) : 1;
        roundToSteps(part, scale, -highestCode - 1, highestCode);
        first += std::ssize(part);
    }
    return rounded;
}

} // namespace layerscope
