#include "engine/diff/value_change.h"

#include "model/tensor/convert.h"

#include <algorithm>
#include <cmath>

namespace layerscope::diff {
namespace {

/// A complex number counts as its two parts.
Tensor asNumbers(const Tensor& tensor)
{
    return isComplex(tensor.type()) ? tensor.reinterpreted({partTypeOf(tensor.type()), {tensor.count(), 2}}) : tensor;
}

/// Doubles, so that neighbouring 32-bit codes stay apart.
std::vector<double> realPart(const Tensor& tensor, std::int64_t first, std::int64_t count)
{
    const std::size_t size = sizeOf(tensor.type());
    std::vector<double> values =
        toDoubles(Tensor::copyOf({tensor.type(), {count}}, tensor.bytes().subspan(first * size, count * size)));
    if (const QuantizationPtr& quantization = tensor.quantization()) {
        const ScaleIndexer scaleOf(*quantization, tensor.shape());
        for (std::int64_t element = 0; element < count; ++element) {
            const std::size_t at = scaleOf(first + element);
            values[element] =
                quantization->scales[at] * (values[element] - static_cast<double>(quantization->zeroPoints[at]));
        }
    }
    return values;
}

} // namespace

ValueChange changeBetween(const Tensor& before, const Tensor& after)
{
    constexpr std::int64_t partSize = 1 << 16;
    const Tensor from = asNumbers(before);
    const Tensor to = asNumbers(after);
    ValueChange change{.count = std::min(from.count(), to.count())};
    double signal = 0;
    double noise = 0;
    for (std::int64_t first = 0; first < change.count; first += partSize) {
        const std::int64_t count = std::min(partSize, change.count - first);
        const std::vector<double> earlier = realPart(from, first, count);
        const std::vector<double> later = realPart(to, first, count);
        for (std::int64_t element = 0; element < count; ++element) {
            const double one = earlier[element];
            const double other = later[element];
            signal += std::isfinite(one) ? one * one : 0;
            if (one == other || (std::isnan(one) && std::isnan(other)))
                continue;
            const double step = std::isnan(one - other) ? HUGE_VAL : std::abs(one - other);
            ++change.differing;
            change.largest = std::max(change.largest, step);
            noise += step * step;
        }
    }
    change.sqnrDb = noise == 0 ? HUGE_VAL : 10 * std::log10(signal / noise);
    return change;
}

} // namespace layerscope::diff
