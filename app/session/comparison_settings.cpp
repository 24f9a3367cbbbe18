#include "app/session/comparison_settings.h"

#include "app/session/engine_settings.h"
#include "app/session/input_settings.h"
#include "app/session/named_files.h"
#include "app/session/run_settings.h"
#include "engine/diagnose/compare.h"
#include "engine/precision/float_shadow.h"
#include "engine/preprocessing/verdict.h"
#include "engine/runtime/shape_inference.h"
#include "model/files/device_dump.h"
#include "model/formats/read_model.h"

#include <fmt/format.h>

namespace layerscope {
namespace {

constexpr Option options[] = {
    {"reference", OptionKind::File, "MODEL", "Compare with a float twin or another build"},
    {"trace", OptionKind::File, "PATH",
     "Compare with a device's tensors: a trace folder, an .npz, or a folder of .npy, raw or TIDL trace files"},
    {"reference-trace", OptionKind::File, "PATH", "With --trace: a second dump, to compare bit for bit"},
    {"simulate", OptionKind::Text, "SCHEME",
     "Simulate int8 or int16 (then -symmetric or -power-of-two, then -per-tensor), float16, float16-accumulate, "
     "bfloat16 or bfloat16-truncate"},
    {"calibration", OptionKind::Text, "METHOD", "For --simulate: minmax (default), percentile or mse"},
    {"calibration-input", OptionKind::File, "[NAME=]FILE",
     "For --simulate: inputs to calibrate on (default: those of --input)", true},
    {"try", OptionKind::Text, "CHANGE:NODES",
     "Change layers first: recalibrate, requantize, per-channel, int16 or float, as in float:5,8", true},
};

ComparisonRequest requestFor(const ModelPtr& model, const InputSet& inputs, const Settings& settings)
{
    const int chosen = static_cast<int>(settings.has("reference")) + static_cast<int>(settings.has("trace")) +
                       static_cast<int>(settings.has("simulate"));
    require(chosen <= 1, "give only one of --reference, --trace and --simulate");
    require(settings.has("trace") || !settings.has("reference-trace"), "--reference-trace needs --trace");
    require(entryGraph(*model, settings) == 0, "only the model's first signature can be compared");
    ComparisonRequest request{.model = model,
                              .against = comparisonTitle(settings),
                              .execution = executionOptions(settings),
                              .shownInput = pickedSample(inputs, settings)};
    if (settings.has("reference")) {
        Model twin = readModel(settings.text("reference"));
        inferShapes(twin);
        request.twin = std::make_shared<const Model>(std::move(twin));
    }
    if (settings.has("simulate")) {
        request.scheme = parseScheme(settings.text("simulate"));
        request.scheme->calibration = calibrationNamed(settings.text("calibration", "minmax"));
        if (hasReducedPrecision(*model))
            request.notes.emplace_back(
                "This model is not in float32, so the simulation starts from its dequantized form.");
        if (settings.has("calibration-input")) {
            Settings calibration = withPreprocessingPinned(settings, inputs);
            calibration.set("input", settings.list("calibration-input"));
            request.calibrationInputs = loadInputs(model, calibration);
        } else if (isInteger(request.scheme->type)) {
            request.notes.emplace_back("The ranges were calibrated on the very inputs that are compared, which "
                                       "flatters the figures, most of all with few inputs.");
        }
    }
    request.device = readDump(*model, settings, "trace", request.notes);
    request.referenceDevice = readDump(*model, settings, "reference-trace", request.notes);
    for (const std::string& text : settings.list("try"))
        request.whatIfs.push_back(parseWhatIf(text));
    return request;
}

} // namespace

OptionTable comparisonOptions()
{
    return options;
}

std::string comparisonTitle(const Settings& settings)
{
    if (settings.has("trace") && settings.has("reference-trace"))
        return fmt::format("{} and {}", bareName(settings.text("trace")), bareName(settings.text("reference-trace")));
    if (settings.has("trace"))
        return "device " + bareName(settings.text("trace"));
    if (settings.has("reference"))
        return bareName(settings.text("reference"));
    return settings.has("simulate") ? "simulated " + settings.text("simulate") : "itself in float";
}

std::shared_ptr<const Trace> readDump(const Model& model, const Settings& settings, std::string_view option,
                                      std::vector<std::string>& notes)
{
    if (!settings.has(option))
        return {};
    DeviceDump dump =
        readDeviceDump(settings.text(option), model, settings.text("artifacts", settings.text("evidence")));
    notes.insert(notes.end(), dump.notes.begin(), dump.notes.end());
    return std::make_shared<const Trace>(std::move(dump.trace));
}

Comparison compareModel(const ModelPtr& model, const InputSet& inputs, const Settings& settings,
                        const Progress& progress, std::function<void(const Comparison&)> early)
{
    ComparisonRequest request = requestFor(model, inputs, settings);
    request.early = std::move(early);
    Comparison comparison = compare(request, inputs, progress);
    // A float model on its own has no verdict that a guess could change, unless its values overflow.
    if (!comparison.hasFigures && comparison.findings.empty())
        return comparison;
    const auto judge = [&](const InputSet& some, const Reforming& reformed) {
        ComparisonRequest trial = request;
        trial.shownInput = 0;
        trial.early = {};
        if (trial.calibrationInputs)
            trial.calibrationInputs = reformed(*trial.calibrationInputs);
        return compare(trial, reformed(some), progress).findings;
    };
    comparison.findings = withoutGuesswork(comparison.findings, model, inputs, comparison.shownInput, judge);
    return comparison;
}

MixedPrecision suggestMixedPrecision(const ModelPtr& model, const InputSet& inputs, const Settings& settings,
                                     const MixedPrecisionGoal& goal, const Progress& progress)
{
    return suggestMixedPrecision(requestFor(model, inputs, settings), inputs, goal, progress);
}

} // namespace layerscope
