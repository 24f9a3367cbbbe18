#include "engine/diagnose/diagnoses.h"
#include "engine/diagnose/thresholds.h"
#include "engine/input/input_kind.h"
#include "engine/kernels/movement/strided_copy.h"
#include "engine/precision/roles.h"
#include "engine/preprocessing/calibrated_input.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

/// real = pixel × scale + offset, for pixels from 0 to 255.
struct PixelScaling {
    std::string_view name;
    double scale;
    double offset;

    Interval range() const { return {offset, 255 * scale + offset}; }
};

constexpr PixelScaling pixelScalings[] = {
    {"0 … 255", 1, 0},
    {"0 … 1", 1 / 255.0, 0},
    {"−1 … 1", 2 / 255.0, -1},
    {"−128 … 127", 1, -128},
    {"ImageNet's mean and deviation", 1 / 57.6, -0.449 / 0.226},
};

struct PictureInput {
    int tensor = noIndex;
    std::size_t position = 0;
    /// 1 or 3.
    int channelAxis = 0;
};

std::vector<PictureInput> picturesOf(const Measurements& measurements)
{
    std::vector<PictureInput> pictures;
    const std::vector<int>& inputs = measurements.plan.graph().inputs;
    for (std::size_t position = 0; position < inputs.size() && !measurements.isNoise; ++position) {
        const Tensor& value = measurements.first().sample.real[position];
        const Shape& shape = value.shape();
        if (shape.size() != 4 || value.count() == 0 ||
            measurements.plan.graph().tensors[inputs[position]].consumers.empty())
            continue;
        const int axis = shape[3] <= 4 ? 3 : 1;
        if ((shape[axis] == 1 || shape[axis] == 3) && shape[2] >= thresholds::smallestImageSide &&
            shape[4 - axis] >= thresholds::smallestImageSide)
            pictures.push_back({inputs[position], position, axis});
    }
    return pictures;
}

Finding inputFinding(const ComparisonPlan& plan, const PictureInput& picture, std::string kind, std::string title)
{
    return {.severity = Severity::Error,
            .kind = std::move(kind),
            .node = plan.layers.of(plan.graph().tensors[picture.tensor].consumers.front()).node,
            .tensor = picture.tensor,
            .title = std::move(title),
            .view = BestView::Histogram};
}

/// The storage in which the picture reaches the first layer that computes.
Storage entryStorage(const ComparisonPlan& plan, int tensor)
{
    const Graph& graph = plan.subject.shadow->main();
    for (int passed = 0; passed < thresholds::mostLeadingLayers; ++passed) {
        if (plan.subject.storage[tensor].hasSteps() || graph.tensors[tensor].consumers.size() != 1)
            break;
        const Node& reader = graph.nodes[graph.tensors[tensor].consumers.front()];
        const Role role = roleOf(reader);
        if ((role != Role::Converts && role != Role::Moves) || reader.outputs.empty() || reader.outputs[0] == noIndex)
            break;
        tensor = reader.outputs[0];
    }
    return plan.subject.storage[tensor];
}

/// Codes that came ready-made no longer show what lay outside the range; it sits on the end codes.
bool cameAsCodes(const Sample& sample, std::size_t position)
{
    // A row of a stacked file is named "x.npy, row 3".
    const bool isArray = inputKindOf(sample.name.substr(0, sample.name.rfind(", row "))) == &arrayFiles;
    return isArray && sample.tensors[position].quantization() &&
           realValues(sample.tensors[position]) == sample.real[position];
}

/// Says what is wrong with the picture's values; empty if nothing is.
std::string misfitOf(const Sample& sample, const PictureInput& picture, const Storage& storage)
{
    const Tensor real = realValues(sample.real[picture.position]);
    const Interval range = storage.range();
    const Interval values = extremesOf(real);
    const bool asCodes = cameAsCodes(sample, picture.position);
    const double margin = storage.quantization->scale() * (asCodes ? -0.5 : 0.5) + (asCodes ? 0 : range.width() / 50);
    const auto shareWhere = [&](auto isOutside) {
        return static_cast<double>(std::ranges::count_if(real.values<float>(), isOutside)) /
               static_cast<double>(real.count());
    };
    const double above = shareWhere([&](float value) { return value > range.highest + margin; });
    double below = shareWhere([&](float value) { return value < range.lowest - margin; });
    // Digits and spectrograms are mostly black.
    if (asCodes && real.shape()[picture.channelAxis] == 1 && above < thresholds::mostOutside / 10)
        below = 0;
    if (above + below > thresholds::mostOutside && asCodes)
        return fmt::format("{} of its values sit on the ends of that range", percentText(above + below));
    if (above + below > thresholds::mostOutside)
        return fmt::format("its values span {}, and {} of them are clipped", intervalText(values),
                           percentText(above + below));
    if (values.width() > 0 && values.width() < thresholds::leastSpan * range.width())
        return fmt::format("its values span only {}", intervalText(values));
    return {};
}

/// The mean step between neighbours in a row and in a column, for values in this layout.
double roughness(const Tensor& real, int channelAxis)
{
    const std::span<const float> values = real.values<float>();
    double sum = 0;
    for (const int axis : {2, channelAxis == 1 ? 3 : 1}) {
        const auto stride = static_cast<std::size_t>(elementsAfter(real.shape(), axis));
        for (std::size_t element = stride; element < values.size(); ++element)
            sum += std::abs(values[element] - values[element - stride]);
    }
    return sum / static_cast<double>(values.size());
}

/// The values taken as a picture in the other layout, in that picture's shape.
Tensor readInOtherLayout(const Tensor& real, int channelAxis)
{
    const Shape& s = real.shape();
    return real.reshaped(channelAxis == 3 ? Shape{s[0], s[3], s[1], s[2]} : Shape{s[0], s[2], s[3], s[1]});
}

Permutation toOtherLayout(int channelAxis)
{
    return channelAxis == 3 ? Permutation{0, 3, 1, 2} : Permutation{0, 2, 3, 1};
}

std::optional<Finding> scrambledLayout(const Measurements& measurements, const PictureInput& picture)
{
    const Tensor real = realValues(measurements.first().sample.real[picture.position]);
    const double asGiven = roughness(real, picture.channelAxis);
    const double otherwise = roughness(readInOtherLayout(real, picture.channelAxis), 4 - picture.channelAxis);
    // A NaN or an infinity in the picture makes both figures meaningless.
    if (real.shape()[picture.channelAxis] != 3 || !std::isfinite(asGiven) ||
        asGiven <= thresholds::scrambledRoughness * otherwise)
        return {};
    const std::string_view expected = picture.channelAxis == 3 ? "NHWC" : "NCHW";
    const std::string_view found = picture.channelAxis == 3 ? "NCHW" : "NHWC";
    Finding finding =
        inputFinding(measurements.plan, picture, "input-layout", fmt::format("The input looks like {} data", found));
    finding.severity = Severity::Warning;
    finding.message = fmt::format("The model takes {}, but read as {} the picture is {:.1f} times smoother.", expected,
                                  found, asGiven / otherwise);
    finding.remedy = fmt::format("Transpose the picture to {} instead of reshaping it.", expected);
    finding.view = BestView::Values;
    return finding;
}

struct InputForm {
    std::string kind;
    std::string description;
    Tensor real;
};

std::vector<InputForm> otherFormsOf(const Tensor& real, int channelAxis)
{
    std::vector<InputForm> forms;
    if (real.shape()[channelAxis] == 3) {
        constexpr std::int64_t blueFirst[] = {2, 1, 0};
        forms.push_back({"input-channel-order", "red and blue swapped", takeAlong(real, channelAxis, blueFirst)});
        forms.push_back({"input-layout", channelAxis == 3 ? "its values in NCHW order" : "its values in NHWC order",
                         transposed(real, toOtherLayout(channelAxis)).reshaped(real.shape())});
    }
    const Interval values = extremesOf(real);
    for (const PixelScaling& from : pixelScalings) {
        const Interval held{from.range().lowest - from.range().width() / 6,
                            from.range().highest + from.range().width() / 6};
        if (values.lowest < held.lowest || values.highest > held.highest ||
            values.width() < thresholds::leastSpan * held.width())
            continue;
        for (const PixelScaling& to : pixelScalings) {
            Tensor rescaled = real.clone();
            for (float& value : rescaled.writable<float>())
                value = static_cast<float>((value - from.offset) / from.scale * to.scale + to.offset);
            if (&to != &from)
                forms.push_back({"input-range", fmt::format("{} instead of {}", to.name, from.name), rescaled});
        }
    }
    return forms;
}

/// The first row that compares what a layer with weights computes, if no more than a few layers lead to it.
std::optional<std::size_t> firstComputingRow(const Measurements& measurements)
{
    const ComparisonPlan& plan = measurements.plan;
    int passed = 0;
    for (std::size_t index = 0; index < plan.rows.size() && passed < thresholds::mostLeadingLayers; ++index) {
        if (plan.subject.isFixed[plan.rows[index].output.measured])
            continue;
        if (roleOf(plan.operatorOf(plan.rows[index])) == Role::Weighted &&
            !measurements.tally.rows[index].total.empty())
            return index;
        ++passed;
    }
    return {};
}

/// How near the model comes to the other side at the row, if it is given this picture.
double agreementDb(const Measurements& measurements, PassRunner& runner, const Row& row, const PictureInput& picture,
                   const Tensor& real)
{
    const ComparisonPlan& plan = measurements.plan;
    const Observation& observation = measurements.first();
    Pass pass = runner.begin(observation.sample);
    pass.values[picture.tensor] = real;
    for (const Layer& layer : std::span(plan.layers.all).first(row.layer + 1)) {
        for (const int node : layer.nodes)
            runner.runUnrounded(node, pass);
    }
    const int measured = row.output.measured;
    const Tensor& other =
        traitsOf(plan.kind).isRecorded ? observation.values[measured] : observation.reference[measured];
    if (!pass.values[measured])
        return 0;
    const Interval range = plan.subject.storage[measured].range();
    return errorBetween(clamped(realValues(other), range), clamped(realValues(pass.values[measured]), range)).sqnrDb();
}

} // namespace

Findings checkInputRange(const Measurements& measurements, const Progress& /*progress*/)
{
    Findings findings;
    for (const PictureInput& picture : picturesOf(measurements)) {
        if (std::optional<Finding> finding = scrambledLayout(measurements, picture))
            findings.push_back(std::move(*finding));
        const Storage storage = entryStorage(measurements.plan, picture.tensor);
        const auto misfits = [&](const Observation& seen) { return !misfitOf(seen.sample, picture, storage).empty(); };
        if (!storage.hasSteps() || !std::ranges::all_of(measurements.observations, misfits))
            continue;
        Finding finding = inputFinding(measurements.plan, picture, "input-range", "The input is in the wrong range");
        finding.message =
            fmt::format("The model was calibrated for pictures in {}, but {}.", intervalText(storage.range()),
                        misfitOf(measurements.first().sample, picture, storage));
        const std::optional<CalibratedInput> calibrated = calibratedInput(measurements.plan.graph(), picture.tensor);
        const std::string fitting = calibrated ? calibrated->presetsText() : "";
        finding.remedy =
            fitting.empty()
                ? "That range fits no usual normalization. Look for calibration inputs that were not normalized like "
                  "the others, and calibrate again; or, if the range is meant, normalize the pixels to it."
                : fmt::format("Normalize the pixels to {}, which fits the model.", fitting);
        // A device that is given the same input is still to be judged on it.
        finding.severity = traitsOf(measurements.plan.kind).isRecorded ? Severity::Warning : Severity::Error;
        findings.push_back(std::move(finding));
    }
    return findings;
}

Findings checkInputForm(const Measurements& measurements, const Progress& progress)
{
    const ComparisonPlan& plan = measurements.plan;
    const std::optional<std::size_t> row = firstComputingRow(measurements);
    const std::string_view other = traitsOf(plan.kind).other;
    if (!row || sumOf(measurements.tally.rows[*row].total).sqnrDb() >= thresholds::fittingDb)
        return {};
    PassRunner runner(plan.subject, progress.stop);
    for (const PictureInput& picture : picturesOf(measurements)) {
        const Tensor real = realValues(measurements.first().sample.real[picture.position]);
        const double asGiven = agreementDb(measurements, runner, plan.rows[*row], picture, real);
        for (const InputForm& form : otherFormsOf(real, picture.channelAxis)) {
            const double db = agreementDb(measurements, runner, plan.rows[*row], picture, form.real);
            if (!(db >= std::max(thresholds::fittingDb, asGiven + thresholds::fittingGainDb)))
                continue;
            Finding finding =
                inputFinding(plan, picture, form.kind, fmt::format("The {} takes another form of the input", other));
            finding.message = fmt::format("{} agrees with the {} to {} as it is, and to {} if this model is given the "
                                          "picture with {}.",
                                          plan.numberOf(plan.layerOf(plan.rows[*row]).node), other,
                                          decibelText(asGiven), decibelText(db), form.description);
            finding.remedy = "Make the preprocessing the same on both sides, then compare again.";
            return {finding};
        }
    }
    return {};
}

} // namespace layerscope
