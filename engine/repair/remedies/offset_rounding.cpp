#include "engine/repair/remedies/remedies.h"

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

/// How alike a channel's neighbouring values are taken to be.
constexpr double neighbourCorrelation = 0.7;
constexpr std::int64_t mostTaps = 256;

StandIns standInsAmongTaps(const Shape& kernel)
{
    const std::int64_t taps = elementCount(kernel);
    std::vector<double> covariance;
    for (std::int64_t pair = 0; pair < taps * taps; ++pair) {
        std::int64_t distance = 0;
        for (std::size_t axis = 0; axis < kernel.size(); ++axis) {
            const auto along = [&](std::int64_t tap) { return tap / elementsAfter(kernel, axis) % kernel[axis]; };
            distance += std::abs(along(pair / taps) - along(pair % taps));
        }
        covariance.push_back(std::pow(neighbourCorrelation, distance));
    }
    return standInsOf(std::move(covariance), taps);
}

/// The weights' elements as outputs × width × taps.
std::vector<std::int64_t> elementsInOrder(const WeightLayout& layout, std::int64_t count)
{
    const std::int64_t pairs = layout.outputs() * layout.width();
    std::vector<std::int64_t> elements(count);
    std::vector<std::int64_t> tapsSeen(pairs);
    layout.forEach([&](std::int64_t element, std::int64_t output, std::int64_t input) {
        const std::int64_t pair = output * layout.width() + input % layout.width();
        elements[pair * (count / pairs) + tapsSeen[pair]++] = element;
    });
    return elements;
}

} // namespace

Tensor roundedWithOffsets(const Survey& survey, const FloatNetwork& network, int node, const Tensor& codes)
{
    const SurveyedProduct& product = survey.products.at(node);
    if (!product.layout || !codes.quantization()->isPerTensor())
        return codes;
    const WeightLayout& layout = *product.layout;
    const Shape& kernel = survey.shipped.shadow->main().nodes[node].facts.window.kernel;
    const std::int64_t taps = codes.count() / (layout.outputs() * layout.width());
    const bool isDepthwise = layout.width() == 1 && taps == elementCount(kernel) && taps <= mostTaps;
    const StandIns standIns = isDepthwise ? standInsAmongTaps(kernel) : product.standIns;
    const std::size_t count = standIns.count;
    if (count < 2)
        return codes;

    const std::vector<double>* factors = isDepthwise ? nullptr : network.factorsOf(survey, product.input);
    const std::vector<std::int64_t> elements = elementsInOrder(layout, codes.count());
    const std::int64_t stride = isDepthwise ? 1 : taps;
    const double step = codes.quantization()->scale();
    const Interval held = extremesOf(realValues(codes));
    Tensor real = network.weights.at(node).values.clone();
    const std::span<float> weights = real.writable<float>();
    std::vector<double> errors(count);
    for (std::int64_t line = 0; line < layout.outputs() * stride; ++line) {
        const std::int64_t first = line / stride * layout.width() * taps + line % stride;
        for (std::size_t index = count; index-- > 0;) {
            double offset = 0;
            for (std::size_t done = index + 1; done < count; ++done)
                offset -= standIns.lower[index * count + done] * errors[done];
            const double factor = factors ? (*factors)[index] : 1;
            float& weight = weights[elements[first + static_cast<std::int64_t>(index) * stride]];
            const double rounded =
                std::clamp(std::round((weight + offset / factor) / step) * step, held.lowest, held.highest);
            errors[index] = (rounded - weight) * factor;
            weight = static_cast<float>(rounded);
        }
    }
    return quantize(real, codes.type(), codes.quantization(), Ties::AwayFromZero);
}

} // namespace layerscope
