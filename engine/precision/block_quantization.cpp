#include "engine/precision/block_quantization.h"

#include "model/tensor/convert.h"

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

std::int64_t middleCodeOf(ElementType type)
{
    const CodeRange codes = codeRangeOf(type);
    return (codes.lowest + codes.highest + 1) / 2;
}

} // namespace

BlockScheme blockSchemeOf(const Tensor& codes)
{
    const Quantization& steps = *codes.quantization();
    const bool isSymmetric =
        std::ranges::count(steps.zeroPoints, middleCodeOf(codes.type())) == std::ssize(steps.zeroPoints);
    return {codes.type(), steps.axis, steps.blockSize, isSymmetric};
}

Tensor quantizeBlocks(const Tensor& real, const BlockScheme& scheme)
{
    const std::int64_t length = real.shape()[scheme.axis];
    const std::int64_t inner = elementsAfter(real.shape(), scheme.axis);
    const std::int64_t blocks = divideUp(length, scheme.size);
    std::vector<float> lowest(real.count() / length * blocks);
    std::vector<float> highest = lowest;
    const float* value = real.values<float>().data();
    for (std::int64_t line = 0; line < real.count() / inner; ++line) {
        const std::int64_t first = (line / length * blocks + line % length / scheme.size) * inner;
        for (std::int64_t block = first; block < first + inner; ++block, ++value) {
            lowest[block] = std::min(lowest[block], *value);
            highest[block] = std::max(highest[block], *value);
        }
    }

    const CodeRange codes = codeRangeOf(scheme.type);
    const std::int64_t middle = middleCodeOf(scheme.type);
    Quantization steps{.axis = scheme.axis, .blockSize = scheme.size};
    for (std::size_t block = 0; block < lowest.size(); ++block) {
        const float largest = -lowest[block] >= highest[block] ? lowest[block] : highest[block];
        const float scale = scheme.isSymmetric
                                ? largest / static_cast<float>(codes.lowest - middle)
                                : (highest[block] - lowest[block]) / static_cast<float>(codes.highest - codes.lowest);
        steps.scales.push_back(std::isnormal(scale) ? scale : 1);
        steps.zeroPoints.push_back(
            scheme.isSymmetric || !std::isnormal(scale) ? middle : codes.lowest - std::llround(lowest[block] / scale));
    }
    return quantize(real, scheme.type, std::make_shared<const Quantization>(std::move(steps)), Ties::AwayFromZero);
}

} // namespace layerscope
