#include "engine/audio/audio_plan.h"

#include "engine/runtime/shape_inference.h"
#include "model/base/error.h"
#include "model/base/text.h"
#include "model/formats/read_model.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace layerscope {
namespace {

constexpr std::int64_t usualWidths[] = {10, 13, 40, 64, 80, 12, 20, 26, 32, 48, 96, 128};
constexpr std::int64_t microWidth = 40;
/// One second, in frames of 30 or 40 ms every 20 ms.
constexpr std::int64_t keywordFrames = 49;
constexpr std::int64_t mostCoefficients = 20;
constexpr std::int64_t fewestFeatures = 8;
constexpr std::int64_t mostFeatures = 1024;
constexpr std::int64_t longestFrame = 1 << 16;

bool isUsualWidth(std::int64_t size)
{
    return std::ranges::count(usualWidths, size) > 0;
}

/// Sizes that neither the model nor the user has fixed are open, but for the batch.
Shape openShapeOf(const TensorInfo& input)
{
    Shape shape = input.declaredShape.value_or(Shape{openDimension});
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] == openDimension && input.shape && axis < input.shape->size() && (*input.shape)[axis] > 1)
            shape[axis] = (*input.shape)[axis];
    }
    if (shape.size() > 1 && shape[0] == openDimension)
        shape[0] = 1;
    return shape;
}

/// The values of a frame, as far as the sizes other than 1 tell. It is 0 where they do not.
std::int64_t widthIn(const Shape& sizes, const TensorInfo& input, bool takesFeatures)
{
    if (sizes.size() == 2)
        return isUsualWidth(sizes[1]) || (!isUsualWidth(sizes[0]) && sizes[1] > 0) ? sizes[1] : sizes[0];
    if (hasMicroRange(input))
        return microWidth;
    for (const std::int64_t width : {std::int64_t{10}, std::int64_t{13}, microWidth}) {
        if (sizes[0] == keywordFrames * width)
            return width;
    }
    return takesFeatures && isUsualWidth(sizes[0]) ? sizes[0] : 0;
}

FrontEnd frontEndFor(const Shape& sizes, const TensorInfo& input, std::int64_t width)
{
    if (width == 0)
        return FrontEnd::Waveform;
    const bool isKeywordSized = std::ranges::count(sizes, keywordFrames) > 0 || sizes[0] == keywordFrames * width;
    if (hasMicroRange(input) || (width == microWidth && isKeywordSized))
        return FrontEnd::Micro;
    return width <= mostCoefficients ? FrontEnd::Mfcc : FrontEnd::LogMel;
}

void addFeatureModel(AudioPlan& plan, const Path& file)
{
    Model model = readModel(file);
    inferShapes(model);
    const Graph& graph = model.main();
    require(graph.inputs.size() == 1 && graph.outputs.size() == 1 && graph.tensors[graph.inputs[0]].hasFixedShape() &&
                graph.tensors[graph.outputs[0]].hasFixedShape(),
            "{}: a model that makes features must have one input and one output, of fixed shapes", pathText(file));
    plan.frameLength = elementCount(*graph.tensors[graph.inputs[0]].shape);
    plan.width = elementCount(*graph.tensors[graph.outputs[0]].shape);
    require(plan.frameLength > 0 && plan.width > 0, "{}: its input or its output is empty", pathText(file));
    plan.featureModel = std::make_shared<const Model>(std::move(model));
}

void addFrames(AudioPlan& plan, const Shape& sizes)
{
    const bool isTable = sizes.size() == 2 && std::ranges::count(sizes, plan.width) > 0;
    if (isTable) {
        plan.hasFramesLast = sizes[1] != plan.width;
        plan.frames = sizes[plan.hasFramesLast ? 1 : 0];
        return;
    }
    const bool isOpen = std::ranges::count(sizes, openDimension) > 0;
    require(isOpen ? sizes.size() == 1 : elementCount(sizes) % plan.width == 0,
            "frames of {} values do not fit the input's shape, {}", plan.width, shapeText(plan.shape));
    plan.frames = isOpen ? openDimension : elementCount(sizes) / plan.width;
}

/// Keyword spotters hear one second, unless they take a few frames at a time.
double usualStep(const AudioPlan& plan)
{
    if (plan.frontEnd == FrontEnd::LogMel || plan.frames < 20 || plan.frames > 66)
        return 10;
    return plan.frames > 33 ? 20 : 40;
}

void addTiming(AudioPlan& plan, const AudioChoices& choices)
{
    const auto samplesOf = [&](double milliseconds) {
        const std::int64_t samples = std::llround(milliseconds * plan.sampleRate / 1000);
        require(samples >= 4 && samples <= longestFrame, "{} ms are {} samples, but a frame and its step have 4 to {}",
                milliseconds, samples, longestFrame);
        return samples;
    };
    const double step = choices.frameStep.value_or(usualStep(plan));
    const bool makesWholePieces = plan.featureModel && plan.frames == 1 && !choices.frameStep;
    plan.frameStep = makesWholePieces ? plan.frameLength : samplesOf(step);
    const double usualLength = plan.frontEnd == FrontEnd::LogMel                               ? 25
                               : step > 30 || (plan.frontEnd == FrontEnd::MfccOp && step > 10) ? 40
                                                                                               : 30;
    if (!plan.featureModel)
        plan.frameLength = samplesOf(choices.frameLength.value_or(usualLength));
}

void addBands(AudioPlan& plan, const AudioChoices& choices)
{
    const bool isCepstrum = plan.frontEnd == FrontEnd::Mfcc || plan.frontEnd == FrontEnd::MfccOp;
    const double highest = plan.sampleRate / 2.0;
    require(plan.width <= mostFeatures, "frames of {} features are over the limit of {}", plan.width, mostFeatures);
    plan.melBands = choices.melBands.value_or(isCepstrum ? std::max<std::int64_t>(40, plan.width) : plan.width);
    require(isCepstrum ? plan.melBands >= plan.width : plan.melBands == plan.width,
            "{} mel bands cannot give the {} values of a frame", plan.melBands, plan.width);
    plan.lowestHertz = choices.lowestHertz.value_or(isCepstrum ? 20 : 125);
    plan.highestHertz = choices.highestHertz.value_or(std::min(isCepstrum ? 4000.0 : 7500.0, highest));
    require(plan.lowestHertz >= 0 && plan.lowestHertz < plan.highestHertz && plan.highestHertz <= highest,
            "the mel bands run from {} to {} Hz, but must rise within 0 to {} Hz", plan.lowestHertz, plan.highestHertz,
            highest);
    plan.logOffset = choices.logOffset.value_or(plan.frontEnd == FrontEnd::MfccOp ? 0 : isCepstrum ? 1e-6 : 1e-3);
}

} // namespace

std::int64_t AudioPlan::transformLength() const
{
    return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(frameLength)));
}

bool hasMicroRange(const TensorInfo& input)
{
    if (!input.quantization || !isInteger(input.type) || bitsOf(input.type) != 8)
        return false;
    const CodeRange codes = codeRangeOf(input.type);
    return input.quantization->zeroPoint() == codes.lowest &&
           std::abs(input.quantization->realOf(codes.highest) - 26) < 0.5;
}

AudioPlan planAudio(const TensorInfo& input, const AudioChoices& choices)
{
    AudioPlan plan{.isAssumed = !choices.frontEnd, .sampleRate = choices.sampleRate, .shape = openShapeOf(input)};
    Shape sizes = plan.shape;
    std::erase(sizes, 1);
    require(!sizes.empty() && sizes.size() <= 2 && std::ranges::count(sizes, 0) == 0 &&
                std::ranges::count(sizes, openDimension) < 2,
            "it holds sound, but the input \"{}\" of shape {} takes neither samples nor frames of features",
            printable(input.name), shapeText(plan.shape));
    const bool takesFeatures = choices.frontEnd.value_or(FrontEnd::Waveform) != FrontEnd::Waveform;
    plan.width = choices.featureCount.value_or(widthIn(sizes, input, takesFeatures));
    plan.frontEnd = choices.frontEnd.value_or(frontEndFor(sizes, input, plan.width));
    require(!plan.isAssumed || plan.width == 0 || plan.width >= fewestFeatures || choices.featureCount,
            "the shape {} does not tell how the input \"{}\" takes sound; give --features", shapeText(plan.shape),
            printable(input.name));
    if (plan.frontEnd == FrontEnd::Waveform)
        plan.width = 1;
    else if (plan.frontEnd == FrontEnd::Model)
        addFeatureModel(plan, choices.featureModel);
    require(plan.width > 0, "the shape {} does not tell how many values a frame has; give --feature-count",
            shapeText(plan.shape));
    addFrames(plan, sizes);
    if (plan.frontEnd != FrontEnd::Waveform)
        addTiming(plan, choices);
    if (plan.frontEnd != FrontEnd::Waveform && !plan.featureModel)
        addBands(plan, choices);
    return plan;
}

std::string describeAudio(const AudioPlan& plan)
{
    const std::string_view assumed = plan.isAssumed ? ": assumed from the input's shape and scale" : "";
    if (plan.frontEnd == FrontEnd::Waveform)
        return fmt::format("sound is fed as a waveform at {} Hz{}", plan.sampleRate, assumed);
    const auto milliseconds = [&](std::int64_t samples) {
        return numberText(static_cast<double>(samples) * 1000 / plan.sampleRate);
    };
    const std::string frames =
        fmt::format("{} values for {} ms every {} ms at {} Hz", plan.width, milliseconds(plan.frameLength),
                    milliseconds(plan.frameStep), plan.sampleRate);
    if (plan.featureModel)
        return fmt::format("sound is fed through {}: {}", printable(pathText(plan.featureModel->path.filename())),
                           frames);
    const bool hasOffset = plan.frontEnd != FrontEnd::Micro && plan.logOffset > 0;
    return fmt::format("sound is fed as {} features{}{} {}, from {} mel bands between {} and {} Hz{}",
                       frontEndNames[static_cast<std::size_t>(plan.frontEnd)], assumed, plan.isAssumed ? ";" : ":",
                       frames, plan.melBands, plan.lowestHertz, plan.highestHertz,
                       hasOffset ? fmt::format(", with {} added before the logarithm", plan.logOffset) : "");
}

} // namespace layerscope
