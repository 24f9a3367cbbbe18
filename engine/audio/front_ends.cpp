#include "engine/audio/front_ends.h"

#include "engine/runtime/executor.h"
#include "model/base/text.h"
#include "model/tensor/convert.h"

#include <algorithm>

namespace layerscope {
namespace {

/// The model keeps its state from frame to frame.
Tensor modelFeatures(const AudioPlan& plan, std::span<const float> samples)
{
    const Graph& graph = plan.featureModel->main();
    const TensorInfo& input = graph.tensors[graph.inputs[0]];
    const TensorInfo& output = graph.tensors[graph.outputs[0]];
    const std::int64_t frames = wholeFramesIn(plan, std::ssize(samples));
    const bool givesCodes = isInteger(output.type) && !output.quantization;
    Tensor features = Tensor::uninitialized({givesCodes ? output.type : ElementType::Float32, {frames, plan.width}});
    Executor executor(plan.featureModel);
    RecurrentState state;
    for (std::int64_t frame = 0; frame < frames; ++frame) {
        Tensor fed = samplesFor(input, samples.subspan(frame * plan.frameStep, plan.frameLength));
        fed = (fed.type() == input.type ? fed : storeAs(fed, input.spec(), Ties::AwayFromZero)).reshaped(*input.shape);
        Tensors values = initialValues(graph, {&fed, 1});
        executor.runGraph(0, values, state);
        const Tensor result = valueOrConstant(graph, values, graph.outputs[0]);
        const Tensor row = (givesCodes ? convert(result, output.type) : realValues(result)).reshaped({plan.width});
        std::ranges::copy(row.bytes(), features.writableBytes().begin() + frame * row.byteSize());
    }
    return features;
}

} // namespace

Tensor samplesFor(const TensorInfo& input, std::span<const float> samples)
{
    Tensor real = Tensor::copyOf({ElementType::Float32, {std::ssize(samples)}}, std::as_bytes(samples));
    if (!isInteger(input.type) || input.quantization)
        return real;
    require(bitsOf(input.type) <= 16, "it holds sound, but the input \"{}\" takes {}, not floats or 8 or 16 bits",
            printable(input.name), nameOf(input.type));
    const int half = 1 << (bitsOf(input.type) - 1);
    const QuantizationPtr steps =
        perTensorQuantization(1 / static_cast<float>(half), isSignedInteger(input.type) ? 0 : half);
    return quantize(real, input.type, steps, Ties::AwayFromZero).withQuantization({});
}

Tensor featuresOf(const AudioPlan& plan, const TensorInfo& input, std::span<const float> samples)
{
    switch (plan.frontEnd) {
    case FrontEnd::Waveform: return samplesFor(input, samples);
    case FrontEnd::Micro: return microFeatures(plan, input, samples);
    case FrontEnd::Model:
        return naming(pathText(plan.featureModel->path), [&] { return modelFeatures(plan, samples); });
    default: return melFeatures(plan, samples);
    }
}

} // namespace layerscope
