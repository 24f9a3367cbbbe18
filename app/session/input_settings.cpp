#include "app/session/input_settings.h"

#include "app/session/comparison_settings.h"
#include "app/session/engine_settings.h"
#include "engine/input/class_labels.h"
#include "engine/preprocessing/choose.h"
#include "model/base/error.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace layerscope {
namespace {

constexpr Option options[] = {
    {"input", OptionKind::File, "[NAME=]FILE",
     "For one of the model's inputs: .npy, .npz, .pb, .bin, .csv, a picture, or a folder (default: seeded noise)",
     true},
    {"labels", OptionKind::File, "FILE", "Class names, one a line (default: from the model's metadata)"},
    {"seed", OptionKind::Text, "N", "For the noise (default: 0)"},
    {"resize", OptionKind::Text, "MODE", "How a picture is fitted: stretch (default), crop or letterbox"},
    {"resample", OptionKind::Text, "FILTER",
     "antialias (default, as Pillow), bilinear (as OpenCV and TensorFlow) or nearest"},
    {"letterbox-fill", OptionKind::Text, "PIXEL", "The grey of a letterbox's bars (default: 114)"},
    {"image-size", OptionKind::Text, "W,H",
     "For an input whose width and height are open (default: the picture's own)"},
    {"colours", OptionKind::Text, "ORDER",
     "rgb, bgr or grey (default: rgb, unless it is inferred with the normalization)"},
    {"image-layout", OptionKind::Text, "ORDER", "nchw or nhwc (default: told by the input's shape)"},
    {"normalize", OptionKind::Text, "PRESET",
     "unit, signed, imagenet, caffe or raw (default: from the metadata, or inferred from how the model responds)"},
    {"mean", OptionKind::Text, "R[,G,B]", "Subtracted from pixels, which run from 0 to 255"},
    {"std", OptionKind::Text, "R[,G,B]", "What pixels are divided by, after the mean"},
    {"ignore-exif", OptionKind::Flag, "", "Leave a photo as it is stored, without turning it upright"},
};

template <class Enum>
std::optional<Enum> choiceOf(const Settings& settings, std::string_view option, std::span<const std::string_view> names)
{
    if (!settings.has(option))
        return std::nullopt;
    const std::string given = lowercase(settings.text(option));
    const auto found = std::ranges::find(names, given == "gray" ? "grey" : given);
    if (found == names.end())
        fail("--{} is \"{}\", expected {}", option, settings.text(option), fmt::to_string(fmt::join(names, " or ")));
    return static_cast<Enum>(found - names.begin());
}

/// Also as a list is pasted from Python.
std::vector<float> numbersOf(const Settings& settings, std::string_view option)
{
    std::string text = settings.text(option);
    std::ranges::replace_if(
        text, [](char c) { return std::string_view("\t\r\n,;[]()").find(c) != std::string_view::npos; }, ' ');
    std::vector<float> numbers;
    for (const std::string_view part : split(text, ' ')) {
        if (part.empty())
            continue;
        const std::optional<double> number = parseNumber(part);
        require(number.has_value(), "--{} is \"{}\", expected one number or three", option, settings.text(option));
        numbers.push_back(static_cast<float>(*number));
    }
    return numbers;
}

std::optional<Normalization> normalizationOf(const Settings& settings)
{
    if (!settings.has("normalize") && !settings.has("mean") && !settings.has("std"))
        return std::nullopt;
    std::vector<std::string_view> names;
    for (const NormalizationPreset& preset : normalizationPresets())
        names.push_back(preset.name);
    const auto preset = choiceOf<std::size_t>(settings, "normalize", names);
    Normalization normalization = preset ? normalizationPresets()[*preset].normalization : Normalization();
    if (settings.has("mean"))
        normalization.mean = numbersOf(settings, "mean");
    if (settings.has("std"))
        normalization.deviation = numbersOf(settings, "std");
    return normalization;
}

} // namespace

OptionTable inputOptions()
{
    return options;
}

int entryGraph(const Model& model, const Settings& settings)
{
    if (!settings.has("signature"))
        return 0;
    const std::string key = settings.text("signature");
    std::string known;
    for (const Signature& signature : model.signatures) {
        if (signature.key == key)
            return signature.graph;
        known += (known.empty() ? "" : ", ") + printable(signature.key);
    }
    fail("--signature is \"{}\", but the model has {}", key, known.empty() ? "none" : known);
}

Settings::Values inputArguments(const Graph& graph, const std::vector<Path>& paths)
{
    Settings::Values arguments;
    for (std::size_t position = 0; position < paths.size(); ++position) {
        const std::string prefix = paths.size() == 1 ? "" : fmt::format("#{}=", graph.inputs.at(position));
        if (!paths[position].empty())
            arguments.push_back(prefix + pathText(paths[position]));
    }
    return arguments;
}

ImageChoices imageChoices(const Settings& settings)
{
    ImageChoices choices{.colours = choiceOf<Colours>(settings, "colours", colourNames),
                         .normalization = normalizationOf(settings)};
    choices.fit = choiceOf<Fit>(settings, "resize", fitNames).value_or(choices.fit);
    choices.resampling = choiceOf<Resampling>(settings, "resample", resamplingNames).value_or(choices.resampling);
    choices.letterboxFill = settings.integer("letterbox-fill", 0, 255).value_or(choices.letterboxFill);
    if (settings.has("image-layout"))
        choices.order = naming("--image-layout", [&] { return axisOrderNamed(settings.text("image-layout")); });
    if (settings.has("image-size")) {
        constexpr std::int64_t largestSide = 32768;
        const Shape size = naming("--image-size", [&] { return parseIntegers(settings.text("image-size")); });
        require(size.size() == 2 && std::ranges::min(size) > 0 && std::ranges::max(size) <= largestSide,
                "--image-size is \"{}\", expected a width and a height from 1 to {}", settings.text("image-size"),
                largestSide);
        choices.width = static_cast<int>(size[0]);
        choices.height = static_cast<int>(size[1]);
    }
    return choices;
}

Settings withPreprocessingPinned(Settings settings, const InputSet& inputs)
{
    // The options hold for all inputs, so forms that differ can only be inferred again.
    const auto formOf = [](const PicturePlan& picture) { return picture.plan.form(); };
    if (inputs.pictures.empty() || inputs.pictures.front().plan.source == PreprocessingSource::Given ||
        std::ranges::adjacent_find(inputs.pictures, std::not_equal_to(), formOf) != inputs.pictures.end())
        return settings;
    for (const auto& [option, value] : optionsFor(formOf(inputs.pictures.front())))
        settings.set(option, {value});
    return settings;
}

InputSet loadInputs(const ModelPtr& model, const Settings& settings, const Progress& progress)
{
    const InputRequest request{
        .graph = entryGraph(*model, settings),
        .arguments = settings.list("input"),
        .image = imageChoices(settings),
        .turnsUpright = !settings.has("ignore-exif"),
        .seed = static_cast<std::uint32_t>(settings.integer("seed", 0, std::numeric_limits<int>::max()).value_or(0)),
        .threads = executionOptions(settings).threads,
        .progress = progress};
    std::vector<std::string> labels = model->hints.labels;
    if (settings.has("labels"))
        labels = readLabelsFor(model->graphs[request.graph], settings.text("labels"));
    const auto trace = [&] {
        std::vector<std::string> saidLater;
        return attempt([&] { return readDump(*model, settings, "trace", saidLater); }).value_or(nullptr);
    };
    const std::int64_t picked = parseInteger(settings.text("pick")).value_or(0);
    InputSet inputs = openInputsByEvidence(model, request, {labels, trace, static_cast<std::size_t>(picked)});
    inputs.labels = std::move(labels);
    return inputs;
}

} // namespace layerscope
